// Holds args[0] blocks of 32 MiB.
public class Hold {
  public static void main(String[] args) {
    byte[][] blocks = new byte[Integer.parseInt(args[0]) * 128][];
    for (int index = 0; index < blocks.length; ++index) blocks[index] = new byte[(1 << 18) - 64];
  }
}
