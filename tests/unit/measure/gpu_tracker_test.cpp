#include "measure/gpu/gpu_tracker.hpp"

#include <gmock/gmock.h>

#include "model/gpu_summary.hpp"

namespace jobfit {
namespace {

constexpr pid_t kOwnPid = 10;

GpuDeviceReading make_reading(int index, int percent, std::vector<GpuProcessReading> processes) {
  return {.uuid = "GPU-" + std::to_string(index),
          .index = index,
          .memory = kGiB * 80,
          .utilization_percent = percent,
          .processes = std::move(processes)};
}

class GpuTrackerTest : public testing::Test {
 protected:
  // Adds one sample each second, through the probe's encoding.
  void add_samples(int count, const std::vector<GpuDeviceReading>& devices) {
    for (int index = 0; index < count; ++index)
      tracker_.add_sample(decode_gpu_sample(encode_gpu_sample({.devices = devices})), ++age_,
                          lookup_);
  }
  void enter_pid_namespace() {
    lookup_.is_local = [](pid_t pid) { return pid < 100; };
    lookup_.count_own_driver_processes = [this] { return driver_process_count_; };
  }
  GpuMeasurement get_measurement() const { return tracker_.make_measurement(age_); }

  GpuTracker tracker_;
  GpuProcessLookup lookup_{[](pid_t pid) { return pid == kOwnPid; }};
  Seconds age_{};
  int driver_process_count_ = 0;
};

TEST_F(GpuTrackerTest, InfersHostPidThatAppearsWithOwnDriverProcess) {
  enter_pid_namespace();
  add_samples(2, {make_reading(0, 50, {{5000, kGiB * 30}}), make_reading(1, 0, {})});
  driver_process_count_ = 1;
  add_samples(8, {make_reading(0, 50, {{5000, kGiB * 30}}), make_reading(1, 90, {{6000, kGiB}})});
  const GpuMeasurement measurement = get_measurement();
  EXPECT_TRUE(measurement.is_complete);
  ASSERT_EQ(measurement.devices.size(), 1);
  EXPECT_EQ(measurement.devices[0].peak, kGiB);
  EXPECT_TRUE(measurement.devices[0].is_inferred);
}

TEST_F(GpuTrackerTest, AmbiguousHostPidsAreUnknownUnlessVisibleDevicesDecide) {
  enter_pid_namespace();
  driver_process_count_ = 1;
  const std::vector devices{make_reading(0, 50, {{5000, kGiB}}),
                            make_reading(1, 90, {{6000, kMiB}})};
  add_samples(10, devices);
  EXPECT_FALSE(get_measurement().is_complete);
  EXPECT_THAT(get_measurement().devices, testing::IsEmpty());
  EXPECT_EQ(tracker_.get_status(age_), std::nullopt);

  for (const char* variable : {"1", "GPU-1,-1,0"}) {
    tracker_ = GpuTracker(VisibleDevices(variable));
    age_ = Seconds();
    add_samples(10, devices);
    EXPECT_TRUE(get_measurement().is_complete);
    EXPECT_EQ(get_measurement().devices.at(0).peak, kMiB);
  }
}

TEST_F(GpuTrackerTest, HiddenProcessesAreUnknownRatherThanUnused) {
  enter_pid_namespace();
  driver_process_count_ = 1;
  add_samples(10, {make_reading(0, 90, {})});
  EXPECT_FALSE(get_measurement().is_complete);
}

TEST_F(GpuTrackerTest, ProcessOfSameNamespaceIsNotInferred) {
  enter_pid_namespace();
  driver_process_count_ = 1;
  add_samples(10, {make_reading(0, 90, {{20, kGiB}})});
  EXPECT_TRUE(get_measurement().is_complete);
  EXPECT_THAT(get_measurement().devices, testing::IsEmpty());
}

TEST_F(GpuTrackerTest, MpsClientHasUnknownUtilization) {
  add_samples(10, {make_reading(0, 90, {{20, kMiB, 90}, {kOwnPid, kGiB, 0, true}})});
  EXPECT_EQ(compute_device_utilization(get_measurement().devices.at(0)), std::nullopt);
  EXPECT_EQ(tracker_.count_active_devices(age_, Seconds(5)), 1);
}

TEST_F(GpuTrackerTest, OnlyOneLargeAllocationIsPreallocation) {
  for (const int gib : {1, 30, 60, 78})
    add_samples(1, {make_reading(0, 0, {{kOwnPid, kGiB * gib}})});
  for (const int gib : {1, 60}) add_samples(1, {make_reading(1, 0, {{kOwnPid, kGiB * gib}})});
  EXPECT_FALSE(get_measurement().devices.at(0).is_preallocated);
  EXPECT_TRUE(get_measurement().devices.at(1).is_preallocated);
}

TEST_F(GpuTrackerTest, IdlePeriodNeedsContinuousSamples) {
  add_samples(5, {make_reading(0, 90, {{kOwnPid, kGiB}})});
  add_samples(20, {make_reading(0, 0, {{kOwnPid, kGiB}})});
  EXPECT_EQ(tracker_.count_active_devices(age_, Seconds(22)), 1);
  EXPECT_EQ(tracker_.count_active_devices(age_, Seconds(15)), 0);
  age_ += Seconds(60);
  add_samples(2, {make_reading(0, 0, {{kOwnPid, kGiB}})});
  EXPECT_EQ(tracker_.count_active_devices(age_, Seconds(15)), std::nullopt);
  EXPECT_FALSE(get_measurement().is_complete);
}

}  // namespace
}  // namespace jobfit
