! Holds as many blocks of 32 MiB as its argument says.
program hold
  real(8), allocatable :: blocks(:, :)
  character(16) :: argument
  integer :: block_count
  call get_command_argument(1, argument)
  read (argument, *) block_count
  allocate (blocks(2**22, block_count))
  blocks = 1
end program
