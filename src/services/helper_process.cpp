#include "services/helper_process.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "measure/proc_fs.hpp"

namespace jobfit {

Result<HelperProcess> fork_helper(const char* name, std::initializer_list<int> kept_descriptors,
                                  std::function_ref<void(int socket)> task) {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
    return make_errno_error("cannot create a socket pair for a helper process");
  }
  Fd parent_socket(sockets[0]);
  const Fd child_socket(sockets[1]);
  const pid_t pid = fork();
  if (pid < 0) return make_errno_error("cannot fork a helper process");
  if (pid > 0) return HelperProcess{pid, std::move(parent_socket)};

  prctl(PR_SET_NAME, name);
  std::strncpy(program_invocation_name, name, std::strlen(program_invocation_name));
  for (const int descriptor : list_open_descriptors()) {
    if (descriptor != child_socket.get() && !std::ranges::contains(kept_descriptors, descriptor))
      close(descriptor);
  }
  task(child_socket.get());
  _exit(0);
}

}  // namespace jobfit
