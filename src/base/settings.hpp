#pragma once

#include <array>
#include <string_view>

namespace jobfit {

enum class SettingType {
  text,
  path,
  flag,
  number,
  fraction,  // From 0 to 1.
  size,
  list,
  pairs,  // A list of "name = value".
};

struct Setting {
  std::string_view key;
  SettingType type;
  std::string_view choices;  // For SettingType::text: the allowed values, space-separated.
};

// All valid configuration keys. docs/configuration.md describes them.
inline constexpr auto kSettings = std::to_array<Setting>({
    {"store", SettingType::path},
    {"history.keep_days", SettingType::number},
    {"report.org", SettingType::path},
    {"price.gib_hour", SettingType::number},
    {"price.core_hour", SettingType::number},
    {"price.gpu_hour", SettingType::number},

    {"access.administrators", SettingType::list},
    {"access.managers", SettingType::pairs},
    {"serve.title", SettingType::text},
    {"serve.address", SettingType::text},
    {"serve.certificate_file", SettingType::path},
    {"serve.key_file", SettingType::path},
    {"serve.hosts", SettingType::list},
    {"serve.proxy_secret_file", SettingType::path},
    {"serve.user_header", SettingType::text},
    {"serve.query_seconds", SettingType::number},

    {"mail.smtp_url", SettingType::text},
    {"mail.smtp_user", SettingType::text},
    {"mail.password_file", SettingType::path},
    {"mail.from", SettingType::text},
    {"mail.domain", SettingType::text},
    {"mail.addresses", SettingType::pairs},
    {"mail.opt_out", SettingType::list},
    {"mail.template", SettingType::path},
    {"mail.dashboard_url", SettingType::text},
    {"mail.least_waste_gib_hours", SettingType::number},
    {"mail.least_waste_share", SettingType::fraction},
    {"mail.least_kills", SettingType::number},
    {"mail.least_idle_core_hours", SettingType::number},
    {"mail.least_wasted_gpu_hours", SettingType::number},
    {"mail.least_timeouts", SettingType::number},
    {"mail.quiet_days", SettingType::number},

    {"trino.url", SettingType::text},
    {"trino.catalog", SettingType::text},
    {"trino.schema", SettingType::text},
    {"trino.location", SettingType::text},
    {"trino.user", SettingType::text},
    {"trino.password_file", SettingType::path},
    {"trino.token_file", SettingType::path},
    {"trino.ca_file", SettingType::path},

    {"site.scheduler", SettingType::text, "lsf torque pbs_pro slurm gridengine"},
    {"site.enforced", SettingType::text,
     "nothing rss_sum address_space cgroup_charge charge_with_cache"},
    {"site.time_zone", SettingType::text},

    {"why.signatures", SettingType::list},

    {"submit.poll_seconds", SettingType::number},
    {"submit.clear_miscount", SettingType::flag},
    {"submit.probe_lease_seconds", SettingType::number},

    {"resize.retries", SettingType::number},
    {"resize.poll_seconds", SettingType::number},
    {"resize.requests_per_second", SettingType::number},
    {"resize.requests_per_pass", SettingType::number},

    {"hook.mode", SettingType::text, "advise fill take_over"},
    {"hook.policy", SettingType::text, "safe lean"},
    {"hook.keep_limit", SettingType::flag},
    {"hook.least_request", SettingType::size},
    {"hook.largest_request", SettingType::size},
    {"hook.least_share", SettingType::fraction},
    {"hook.users", SettingType::list},
    {"hook.groups", SettingType::list},
    {"hook.except_users", SettingType::list},
    {"hook.queues", SettingType::list},
    {"hook.refuse_after_overruns", SettingType::number},
    {"hook.timeout_seconds", SettingType::number},

    {"lsf.esub_limit_unit", SettingType::text, "KB MB GB TB"},
    {"lsf.unit", SettingType::text, "KB MB GB TB"},
    {"lsf.reserve_per", SettingType::text, "host task job"},
    {"gridengine.memory_resource", SettingType::text},

    {"gpu.measure", SettingType::flag},
    {"gpu.library", SettingType::path},
    {"gpu.timeout_seconds", SettingType::number},
    {"gpu.types", SettingType::pairs},

    {"nodes.sizes", SettingType::list},
    {"nodes.cache", SettingType::path},
    {"lint.ignore", SettingType::list},
    {"lint.refuse", SettingType::list},

    {"agent.metrics", SettingType::text},
    {"agent.metrics_users", SettingType::flag},
    {"guard.memory", SettingType::flag},
    {"guard.floor", SettingType::size},
    {"guard.grace_seconds", SettingType::number},
    {"guard.limit_percent", SettingType::number},
    {"guard.cpu", SettingType::text, "observe warn confine end"},
    {"guard.patience_seconds", SettingType::number},
    {"guard.gpu", SettingType::text, "observe warn"},
    {"guard.gpu_idle_seconds", SettingType::number},
    {"login.action", SettingType::text, "observe warn confine end"},
    {"login.cores", SettingType::number},
    {"login.memory", SettingType::size},
    {"login.compute_hours", SettingType::number},
    {"login.spare", SettingType::list},
    {"login.first_uid", SettingType::number},
});

}  // namespace jobfit
