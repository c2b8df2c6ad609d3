#include "measure/command_name.hpp"

#include <gmock/gmock.h>

#include "base/text.hpp"
#include "measure/setting_parser.hpp"

namespace jobfit {
namespace {

using namespace std::string_view_literals;

TEST(CommandName, NamesAnInterpreterByItsScriptOnly) {
  for (const auto& [command, expected] : std::to_array<std::pair<const char*, const char*>>({
           {"/usr/bin/samtools sort secret.bam", "samtools"},
           {"python3 -u -W ignore /home/a/train.py --token secret", "python3 train.py"},
           {"python3.12 -m http.server secret", "python3.12 http.server"},
           {"python3.13t train.py secret", "python3.13t train.py"},
           {"python3 -c secret other", "python3"},
           {"python3 -uc secret", "python3"},
           {"python3 -csecret other", "python3"},
           {"python3 - secret", "python3"},
           {"Rscript --vanilla x.R secret", "Rscript x.R"},
           {"Rscript -e secret", "Rscript"},
           {"R --no-echo --no-restore --file=a/x.R --args secret", "Rscript x.R"},
           {"R --args secret", "R"},
           {"perl -ne secret file", "perl"},
           {"java -Xmx4g -Dkey=secret -jar /opt/picard.jar secret", "java picard.jar"},
           {"java -jar -Xmx4g picard.jar secret", "java picard.jar"},
           {"java -cp secret Churn 200", "java Churn"},
           {"bash -euo pipefail run.sh secret", "bash run.sh"},
           {"bash -lc secret", "bash"},
           {"python3 -m", "python3"},
           {"", ""},
       })) {
    EXPECT_EQ(get_command_name(split_words(command)), expected) << command;
  }
}

std::optional<MemorySetting> parse_command(std::string_view command,
                                           std::string_view environment = "") {
  const auto arguments = split_words(command);
  return parse_memory_setting(arguments[0], arguments, environment);
}

TEST(SettingParser, FollowsThePrecedenceOfJavaOptions) {
  EXPECT_EQ(parse_command("java -Xmx1g -Xmx2g Main")->size, kGiB * 2);
  EXPECT_EQ(parse_command("java -jar -XX:MaxHeapSize=3g a.jar")->size, kGiB * 3);
  EXPECT_EQ(parse_command("java Main", "A=b\0JAVA_TOOL_OPTIONS=-Xmx1g\0"sv)->size, kGiB);
  EXPECT_EQ(parse_command("java -Xmx2g Main", "JAVA_TOOL_OPTIONS=-Xmx1g")->size, kGiB * 2);
  EXPECT_EQ(parse_command("java -Xmx2g Main", "_JAVA_OPTIONS=-Xmx1g")->size, kGiB);
  EXPECT_EQ(parse_command("java -jar a.jar -Xmx2g")->kind, SettingKind::default_heap);
  EXPECT_EQ(parse_command("java -XX:MaxRAM=4g Main")->size, kGiB);
  EXPECT_EQ(parse_command("java -XX:MaxRAMPercentage=75.0 Main")->fraction, 0.75);
}

TEST(SettingParser, SumsTheBuffersOfAllThreads) {
  EXPECT_EQ(parse_command("sort -S2G file")->size, kGiB * 2);
  EXPECT_EQ(parse_command("sort --buffer-size=50%")->fraction, 0.5);
  EXPECT_EQ(parse_command("sort file")->kind, SettingKind::default_buffer);
  EXPECT_EQ(parse_command("samtools sort -@ 4 -m 1G")->size, kGiB * 4);
  EXPECT_FALSE(parse_command("samtools view -m 30"));
}

}  // namespace
}  // namespace jobfit
