#include "store/history/store_lock.hpp"

#include <gmock/gmock.h>
#include <sys/sysmacros.h>

namespace jobfit {
namespace {

TEST(StoreLock, DetectsHostLocalLocksFromMountOptions) {
  constexpr std::string_view kMountinfo =
      "1 0 0:40 / /home rw shared:1 - nfs s:/home rw,vers=3,nolock,local_lock=all\n"
      "2 0 0:41 / /a rw - nfs4 s:/a rw,vers=4.2,local_lock=none\n"
      "3 0 0:42 / /b rw - nfs4 s:/b rw,local_lock=flock\n"
      "4 0 0:43 / /c rw - nfs4 s:/c rw,local_lock=posix\n"
      "5 0 0:44 / /d rw - lustre m@tcp:/d rw,localflock,lazystatfs\n"
      "6 0 0:45 / /nolock rw - lustre m@tcp:/e rw,flock\n";
  for (const unsigned minor : {40, 43, 44})
    EXPECT_TRUE(has_host_local_locks(kMountinfo, makedev(0, minor))) << minor;
  for (const unsigned minor : {4, 41, 42, 45})
    EXPECT_FALSE(has_host_local_locks(kMountinfo, makedev(0, minor))) << minor;
}

}  // namespace
}  // namespace jobfit
