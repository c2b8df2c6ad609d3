#include "store/model_file.hpp"

#include <gmock/gmock.h>

#include "analysis/predict/training_set.hpp"
#include "support/temporary_directory.hpp"

namespace jobfit {
namespace {

predict::Model make_two_user_model() {
  predict::TrainingSet training_set;
  for (int i = 0; i < 12; ++i) {
    training_set.add_job({.id = std::to_string(i),
                          .name = i % 2 == 0 ? "secret" : "other",
                          .user = i % 2 == 0 ? "ada" : "bob",
                          .end = Timestamp(std::chrono::hours(i)),
                          .memory = {.request = kGiB * 8},
                          .reported_peak = kGiB},
                         {.required = kGiB, .completed_allocation = kGiB * 8});
  }
  return training_set.build_model();
}

TEST(ModelFile, OmitsJobNameHashesOfOtherUsers) {
  const FeatureHash hash = hash_feature("secret");
  const std::string_view bytes(reinterpret_cast<const char*>(&hash), sizeof hash);
  EXPECT_TRUE(encode_model(make_two_user_model()).contains(bytes));
  predict::Model model = make_two_user_model();
  model.users.erase("ada");
  const std::string bob_model = encode_model(model);
  EXPECT_FALSE(bob_model.contains(bytes));
  EXPECT_FALSE(bob_model.contains("ada"));
}

TEST(ModelFile, ReadsEachUserOnDemand) {
  const TemporaryDirectory directory;
  const Path file = directory.path() / "model";
  ASSERT_TRUE(replace_file(file, encode_model(make_two_user_model()), 0600, Sync::no));
  auto model = ModelFile::open(file).value();
  for (const bool is_indexed : {false, true}) {
    ASSERT_TRUE(!is_indexed || model.index_users());
    const predict::UserHistory history = model.read_history("bob").value();
    ASSERT_EQ(history.examples().size(), 6);
    EXPECT_EQ(history.examples()[0].features.name, hash_feature("other"));
    for (const char* user : {"", "al", "zoe"})
      EXPECT_TRUE(model.read_history(user).value().examples().empty()) << user;
  }
  EXPECT_EQ(model.site().mean_byte_seconds, make_two_user_model().site.mean_byte_seconds);
}

TEST(ModelFile, RejectsEveryTruncationAndFlippedBit) {
  const TemporaryDirectory directory;
  const auto is_readable = [&](const std::string& name, const std::string& content) {
    return read_model(directory.write_file(name, content)).has_value();
  };
  const std::string encoded = encode_model(make_two_user_model());
  ASSERT_TRUE(is_readable("intact", encoded));
  for (size_t offset = 0; offset < encoded.size(); ++offset) {
    EXPECT_FALSE(is_readable(fmt("truncated-{}", offset), encoded.substr(0, offset))) << offset;
    std::string flipped = encoded;
    flipped[offset] = static_cast<char>(flipped[offset] ^ (1 << offset % 8));
    EXPECT_FALSE(is_readable(fmt("flipped-{}", offset), flipped)) << offset;
  }
}

}  // namespace
}  // namespace jobfit
