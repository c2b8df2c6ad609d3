// The response of /api/predictor. Null is unknown.
import type { TimeStep } from "../types";

export type TakeOverMode = "request_is_limit" | "kept_limit";

export interface BacktestMetrics {
  jobs: number;
  requested_wasted_gib_hours: number;
  suggested_wasted_gib_hours: number;
  saved_gib_hours: number;
  requested_kills: number;
  suggested_kills: number | null;
  added_kills: number | null;
  added_failures: number | null;
  requested_lost_hours: number;
  suggested_lost_hours: number | null;
}

export interface Backtest {
  since: number | null;
  until: number | null;
  finished_jobs: number;
  has_enough_peaks: boolean;
  step: TimeStep;
  total: BacktestMetrics;
  series: (BacktestMetrics & { start: number })[];
  rows: (BacktestMetrics & { user: string })[];
}

export interface QueueDelay {
  mean_delay_seconds: number;
  p95_delay_seconds: number;
}

export interface SimulatedQueue extends QueueDelay {
  memory_delay_fraction: number | null;
  reserved_gib_hours: number;
  killed_jobs: number;
  lost_hours: number;
  nodes_needed: number | null;
  nodes_freed: number | null;
}

export interface ModeResult {
  mode: TakeOverMode;
  verdict: "turn_on" | "turn_on_for_users" | "do_not_turn_on" | "cannot_tell";
  verdict_reason: string;
  settings: string[];
  /** Prints this result. */
  command: string;
  queue: SimulatedQueue | null;
}

export interface Simulation {
  nodes: number;
  jobs: number;
  oversized_jobs: number;
  recorded: QueueDelay | null;
  requested: SimulatedQueue;
}

export interface TakeOver {
  has_nodes: boolean;
  simulation: Simulation | null;
  modes: ModeResult[];
}

export interface BacktestResponse {
  /** False if the store has changed since `replay` was computed, so a new backtest is pending. */
  current: boolean;
  policy: string;
  /** That of `replay`. */
  mode: TakeOverMode;
  replay: Backtest | null;
  /** Only for a viewer of all jobs. */
  take_over: TakeOver | null;
}
