// Properties of every format: independence of chunking, encoding and offset, and safe truncation.

#include <random>

#include "base/cells.hpp"
#include "base/text.hpp"
#include "formats/signature_scanner.hpp"
#include "parse_results.hpp"

namespace jobfit {
namespace {

using testing::HasSubstr;

std::vector<std::string> list_samples() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(JOBFIT_SAMPLES)) {
    names.push_back(entry.path().filename());
  }
  return names;
}

std::string make_digest(const ParseResults& results) {
  std::string text =
      fmt("{} {} {}", results.nodes.size(), results.kills.size(), results.errors.size());
  for (const auto& [job, evidence, origin] : results.records) {
    text += fmt(
        "\n{} {} {} {} {} {} {}", job.id, job.name, job.state ? get_enum_name(*job.state) : "",
        job.memory.request.value_or(Bytes()).count(), job.reported_peak.value_or(Bytes()).count(),
        job.elapsed.value_or(Seconds()).count(), job.cores.allocation.value_or(0));
  }
  return text;
}

ByteSource make_chunked_source(std::string_view text, std::mt19937& random) {
  return [source = make_text_source(text), &random](std::span<char> buffer) {
    return source(buffer.first(std::min<size_t>(buffer.size(), 1 + random() % 97)));
  };
}

TEST(AnyFormat, IgnoresChunkingCrlfAndPreamble) {
  std::mt19937 random(1);
  for (const std::string& name : list_samples()) {
    const std::string text = read_sample(name);
    const std::string expected = make_digest(ParseResults(text));
    std::string crlf_text = "\xEF\xBB\xBF";
    for (const char c : text) crlf_text += c == '\n' ? "\r\n" : std::string(1, c);
    EXPECT_EQ(
        make_digest(ParseResults(make_chunked_source(text, random), make_test_settings("UTC"))),
        expected)
        << name;
    EXPECT_EQ(make_digest(ParseResults(crlf_text)), expected) << name;
    EXPECT_EQ(
        make_digest(ParseResults("Last login: today\n\n[ada@login1 ~]$ command\n" + text + "\n\n")),
        expected)
        << name;
  }
}

TEST(AnyFormat, NormalizesCrNewlinesAndNoBreakSpaces) {
  std::mt19937 random(2);
  for (const std::string& name : list_samples()) {
    const std::string text = read_sample(name);
    std::string cr_text = text;
    std::ranges::replace(cr_text, '\n', '\r');
    EXPECT_EQ(make_digest(ParseResults(cr_text)), make_digest(ParseResults(text))) << name;
    std::string nbsp_text(20'000, '\n');  // So that chunks end inside a character.
    for (const char c : text) nbsp_text += c == ' ' ? "\u00A0" : std::string(1, c);
    EXPECT_EQ(make_digest(
                  ParseResults(make_chunked_source(nbsp_text, random), make_test_settings("UTC"))),
              make_digest(ParseResults(text)))
        << name;
  }
}

TEST(Times, IsoFastPathMatchesGeneralParser) {
  std::mt19937 random(3);
  for (int i = 0; i < 5000; ++i) {
    std::string text =
        format_utc_time(Timestamp(std::chrono::seconds(946'684'800 + random() % 3'000'000'000)));
    text.pop_back();
    if (i % 2 == 0) text[5 + random() % 14] = "0369:-/;\xff"[random() % 9];
    if (text[10] != 'T') continue;
    const auto iso_time = parse_time(text, {});
    text[10] = ' ';
    EXPECT_EQ(iso_time.value_or(ParsedTime()).local_time,
              parse_time(text, {}).value_or(ParsedTime()).local_time)
        << text;
  }
}

TEST(AnyFormat, HandlesTruncationAtAnyOffset) {
  const ParseSettings settings = make_test_settings("UTC");
  for (const std::string& name : list_samples()) {
    const std::string text = read_sample(name);
    const size_t record_count = ParseResults(text).records.size();
    for (size_t length = 0; length < text.size(); length += 7) {
      // A kill message becomes a separate record if truncation removes the record with its job ID.
      EXPECT_LE(ParseResults(text.substr(0, length), settings).records.size(), record_count + 1)
          << name << length;
    }
  }
}

TEST(EmbeddedFormat, IsDetectedAtAnyOffsetWithLineNumber) {
  std::mt19937 random(2);
  for (const char* name :
       {"lsf-report.out", "pbs-epilogue.out", "slurm-job.out", "kernel.log", "gnu-time.txt",
        "pbs-qstat-f.txt", "lsf-bhist-l.txt", "pbs-checkjob.txt", "gridengine-qacct.txt"}) {
    const ParseResults standalone(read_sample(name));
    for (int iteration = 0; iteration < 8; ++iteration) {
      std::string output;
      const auto line_count = static_cast<int>(11'000 + random() % 2000);  // Near the buffer size.
      for (int line = 0; line < line_count; ++line) output += "step done\n";
      const ParseResults embedded(output + read_sample(name));
      ASSERT_EQ(make_digest(embedded), make_digest(standalone)) << name << line_count;
      if (!standalone.records.empty()) {
        EXPECT_EQ(embedded.records[0].origin.line, standalone.records[0].origin.line + line_count)
            << name;
      }
    }
  }
}

TEST(EmbeddedFormat, IsDetectedAtEndOfOversizedLine) {
  const ParseResults results(std::string(InputBuffer::kMaxBufferSize * 2 + 5, '#') +
                             "=>> PBS: job killed: walltime 61 exceeded limit 60");
  EXPECT_EQ(results.job().state, State::timeout);
}

TEST(Signatures, HaveMinimumLength) {
  for (const Parser* parser : get_all_parsers().parsers()) {
    for (const auto signature : parser->signatures)
      EXPECT_GE(signature.size(), SignatureScanner::kMinSignatureLength) << signature;
  }
}

TEST(UnrecognizedInput, ReportsCauseOrSupportedFormats) {
  EXPECT_THAT(ParseResults("hello\n").result.error().message, HasSubstr("lsb.acct"));
  EXPECT_THAT(ParseResults("").result.error().message, HasSubstr("sample is empty"));
  EXPECT_THAT(ParseResults("\xFF\xFEJ").result.error().message, HasSubstr("UTF-16"));
}

TEST(ParseErrors, AreSummarizedAboveLimit) {
  std::string text = "JobID|State|ReqMem\n";
  for (int i = 0; i < 1000; ++i) text += "1|FAILED\n";
  const ParseResults results(text);
  ASSERT_EQ(results.errors.size(), 21);
  EXPECT_THAT(results.errors.back(), HasSubstr("980 more"));
}

TEST(Cells, SplitMatchesReferenceImplementation) {
  std::mt19937 random(3);
  Cells cells;
  for (int iteration = 0; iteration < 2000; ++iteration) {
    std::string line(1 + random() % 200, 'a');
    for (char& c : line) c = random() % 5 == 0 ? '|' : 'b';
    split_cells(line, '|', cells);
    ASSERT_EQ(cells, split(line, '|')) << line;
  }
}

TEST(LocalTime, RoundTripsThroughTimeZone) {
  std::mt19937 random(4);
  for (const char* name :
       {"Europe/Zurich", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"}) {
    const TimeZone zone = TimeZone::from_name(name).value();
    for (Timestamp time = parse_utc("2026-01-01T00:00:00"); time < parse_utc("2027-01-01T00:00:00");
         time += std::chrono::seconds(random() % 3600)) {
      const std::chrono::local_seconds clock((time + zone.get_utc_offset(time)).time_since_epoch());
      ASSERT_EQ(zone.to_timestamp({clock}, time), time) << name;
    }
  }
  EXPECT_FALSE(TimeZone::from_name("Middle/Earth"));
}

TEST(LocalTime, ParsesEveryFormat) {
  const Timestamp today = parse_utc("2027-01-04T12:00:00");
  const TimeZone zone = TimeZone::from_name("America/New_York").value();
  for (const char* text :
       {"2026-07-01T08:00:00", "2026/07/01 08:00", "2026-07-01 14:00:00.25+02:00",
        "2026-07-01T12:00:00Z", "Wed Jul  1 08:00:00 EDT 2026", "Wed Jul  1 08:00:00",
        "Jul  1 08:00 L", "1782907200", "1782907200123"}) {
    EXPECT_EQ(zone.to_timestamp(parse_time(text, today).value()), parse_utc("2026-07-01T12:00:00"))
        << text;
  }
  for (const char* text :
       {"01/07/2026 08:00", "2026-02-30T08:00:00", "2026-07-01T25:00:00", "Ystday 08:00"}) {
    EXPECT_FALSE(parse_time(text, today)) << text;
  }
}

}  // namespace
}  // namespace jobfit
