// The server's JSON responses. docs/dashboard.md lists the routes.

export interface SiteInfo {
  title: string | null;
  viewer: string | null;
  /** The login whose jobs are the viewer's own. */
  login: string;
  role: "administrator" | "manager" | "user";
  version: string;
  has_organisation: boolean;
}

/** The jobs that a list's parameters select. Times are seconds since 1970. */
export interface JobSummary {
  jobs: number;
  /** How many of them precede the page that `after` or `offset` selects. */
  preceding_jobs: number;
  first_seen: number | null;
  last_seen: number | null;
}

export interface UsageTotals {
  jobs: number;
  /** Each of these three is null if no job has the values that it needs. */
  reserved_gib_hours: number | null;
  used_gib_hours: number | null;
  wasted_gib_hours: number | null;
  unknown_peak_gib_hours: number;
  memory_efficiency: number | null;
  core_efficiency: number | null;
  gpu_efficiency: number | null;
  memory_kills: number;
  lost_hours: number;
  overruns: number;
  cpu_overuse_jobs: number;
  timeouts: number;
}

/** The totals of a whole period, with the parts of it on which each efficiency rests. */
export interface PeriodTotals extends UsageTotals {
  /** True if no job ran. `jobs` counts only those that ended. */
  is_empty: boolean;
  is_fully_judged: boolean;
  judged_jobs: number;
  judged_fraction: number | null;
  core_hours: number | null;
  idle_core_hours: number | null;
  timed_core_fraction: number | null;
  timeout_core_hours: number;
  gpu_hours: number;
  timed_gpu_fraction: number | null;
}

export type GroupBy = "unit" | "account" | "group" | "user" | "name" | "host" | "queue" | "cluster";
export type TimeStep = "hour" | "day" | "week" | "month";

export interface RollupRow extends UsageTotals {
  key: string;
  trend: number[];
  /** These two are only in a saved report, with --per and with --compare. */
  start?: number;
  previous_wasted_gib_hours?: number | null;
}

export interface Rollup {
  by: GroupBy;
  /** The value of the `unit` filter that selects the row without a key. */
  others_unit: string;
  step: TimeStep;
  since: number | null;
  until: number | null;
  total: PeriodTotals;
  wasted_cost: number | null;
  /** The totals of `before_period`, which is null if the period has no start. */
  before: PeriodTotals | null;
  before_period: { since: number; until: number } | null;
  is_before_recorded: boolean;
  records_since: number | null;
  series: (UsageTotals & { start: number })[];
  rows: RollupRow[];
  rows_left_out: number;
  /** The rows with a job that used more memory or cores than it reserved. */
  rows_with_overuse: number;
}

/** Memory changes come first, by user. In the others, the fields about memory are null. */
export interface RequestChange {
  user: string;
  name: string;
  jobs: number;
  cores: number;
  nodes: number;
  /** The mean, weighted by run time. */
  requested_bytes: number | null;
  peak_bytes: number | null;
  suggested_bytes: number | null;
  freed_gib_hours: number | null;
  directive: string | null;
  /** The lines to paste, with any change to cores or time. */
  directives: string[];
  freed_core_hours: number;
  reason: string | null;
  caveat: string | null;
  user_changes: number | null;
  user_freed_gib_hours: number | null;
}

export interface Job {
  job_id: string | null;
  name: string | null;
  user: string | null;
  account: string | null;
  group: string | null;
  queue: string | null;
  hosts: string | null;
  scheduler: string | null;
  cluster: string | null;
  state: string | null;
  verdict: string;
  start_time: string | null;
  end_time: string | null;
  elapsed_seconds: number | null;
  time_limit_seconds: number | null;
  cpu_seconds: number | null;
  cpu_efficiency: number | null;
  requested_cores: number | null;
  /** The allocated cores. */
  cores: number | null;
  requested_bytes: number | null;
  /** The request, if the record has no allocation. Slurm may allocate more than the request. */
  allocated_bytes: number | null;
  peak_bytes: number | null;
  peak_source: "measured" | "reported" | null;
  /** Whether `peak_bytes` is exact, or a lower or an upper bound of the real peak. */
  peak_bound: "none" | "lower" | "upper" | null;
  /** Like `peak_bound`, but of the memory that the job needed. `peak_note` gives the reason. */
  demand_bound: "none" | "lower" | "upper" | null;
  peak_note: string | null;
  reported_kind: string | null;
  /** `peak_bytes` divided by `allocated_bytes`. */
  memory_efficiency: number | null;
  gpus: number | null;
  gpu_peak_bytes: number | null;
  gpu_utilization: number | null;
  unused_gpus: number | null;
  /** In a list: the `after` parameter that continues it. */
  cursor?: string;
}

/** The latest of the failures that share a job name and a verdict. */
export interface Failure extends Pick<
  Job,
  "job_id" | "name" | "user" | "cluster" | "start_time" | "end_time" | "verdict"
> {
  summary: string;
  failures: number;
  completed_later: boolean;
  nodes_that_fit: number | null;
  /** Paragraphs, separated by newlines. */
  advice: string;
  directives: string | null;
}

/** The most severe action that a node's guard took on a job. */
export interface GuardAction {
  job_id: string;
  name: string;
  user: string;
  cluster: string | null;
  start: number | null;
  last_seen: number | null;
  host: string;
  action: string;
  evidence: string;
}

/** One command of a job. Times are since the start of the measurement. */
export interface Stage {
  name: string | null;
  start_seconds: number;
  end_seconds: number;
  duration_seconds: number;
  peak_bytes: number;
  cores_in_use: number;
  runs: number;
  most_processes: number;
  rank_summary: {
    largest_index: number;
    largest_peak_bytes: number;
    median_peak_bytes: number;
  } | null;
}

export interface Measurement {
  peak_bytes: number;
  peak_seconds: number;
  coverage: "complete" | "partial" | "unfinished";
  holders: { name: string | null; processes: number; needed_bytes: number }[];
  timeline: { columns: string[]; rows: number[][] };
  stages: Stage[];
}

export interface JobDetails {
  job: Job;
  verdict: string;
  confidence: "sure" | "probable" | "unsure";
  summary: string;
  evidence: string[];
  findings: { code: string; message: string; evidence: string; fix: string | null }[];
  next_steps: string[];
  advice: {
    requested_bytes: number;
    directive: string | null;
    reason: string;
    nodes_that_fit: number | null;
  } | null;
  /** `directives` is the block to paste: memory, cores and time. */
  changes: { cores: number | null; time_limit_seconds: number | null; directives: string[] };
  advice_text: string[];
  /** What jobfit changed in the job's request. */
  applied_changes: string[];
  memory_metrics: {
    kind: "reported" | "measured" | "request" | "allocation" | "limit";
    label: string;
    bytes: number;
    note: string | null;
  }[];
  limit_bytes: number | null;
  reported_bytes: number | null;
  reporter: string;
  victim: string | null;
  measured: Measurement | null;
  hosts: { host: string; peak_bytes: number | null }[];
  other_runs: Job[];
}

/** The data embedded in a page that was saved with --html. */
export type EmbeddedData =
  { stories: JobDetails[] } | { rollup: Rollup; changes: RequestChange[]; filters: string };
