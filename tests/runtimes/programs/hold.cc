// Holds argv[1] blocks of 32 MiB.
#include <string>
#include <vector>

int main(int, char** argv) {
  const std::vector<std::string> blocks(std::stoi(argv[1]), std::string(1 << 25, 'x'));
}
