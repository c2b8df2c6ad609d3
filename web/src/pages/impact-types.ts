// The response of api/impact, which is also that of `jobfit report --impact --json`.
import type { TimeStep } from "../types";

type Usage<Prefix extends string> = Record<`${Prefix}_${"jobs" | "memory_kills"}`, number> &
  Record<`${Prefix}_${"wasted_gib_hours" | "wasted_share"}`, number | null>;

export interface AdviceOutcome {
  user: string;
  name: string;
  advice_time: string;
  resource: "memory" | "cores" | "time";
  previous_value: number;
  suggested_value: number;
  latest_value: number | null;
  status: "adopted" | "reverted" | "not_adopted" | "not_run";
  runs: number;
  following_runs: number;
  freed_gib_hours: number | null;
  freed_core_hours: number | null;
  kills: number;
  killed_job_id: string | null;
}

export interface CausedKill {
  job_id: string;
  cluster: string | null;
  user: string | null;
  name: string | null;
  start_time: string | null;
  end_time: string | null;
  original_requested_bytes: number;
  requested_bytes: number;
  cause: "lowered_limit" | "host_out_of_memory";
  lost_hours: number | null;
}

export type Cohort = { cohort: "recipients" | "others"; users: number } & Usage<"before" | "after">;

export interface Impact {
  since: string | null;
  until: string | null;
  step: TimeStep;
  mail: {
    first_mail_time: string | null;
    baseline_days: number;
    advised: number;
    tested: number;
    adopted: number;
    not_run: number;
    freed_gib_hours: number | null;
    freed_core_hours: number | null;
    kills: number;
  };
  advice: AdviceOutcome[];
  cohorts: Cohort[];
  trend: ({ start_time: string } & Usage<"recipients" | "others">)[];
  take_over: {
    jobs: number;
    lowered_jobs: number;
    raised_jobs: number;
    unknown_time_jobs: number;
    saved_gib_hours: number | null;
    added_gib_hours: number | null;
    lost_gib_hours: number | null;
    net_gib_hours: number | null;
    kills: number;
    lost_hours: number | null;
  };
  kills: CausedKill[];
}
