// The response of /api/now, which `jobfit top --cluster --json` prints too. Null is unknown.

export type JobIssue = "memory_overuse" | "cpu_overuse" | "hung" | "idle_gpus";
export type NodeIssue = "near_limit" | "overloaded" | "agent_silent";

export interface Provenance {
  source: "agent" | "scheduler";
  age_seconds: number;
  /** The agent has stopped reporting, and the values are its last ones. */
  is_stale: boolean;
}

export interface RunningJob extends Provenance {
  job_id: string;
  cluster: string | null;
  name: string | null;
  user: string;
  account: string | null;
  queue: string | null;
  hosts: string[];
  elapsed_seconds: number | null;
  needed_bytes: number | null;
  reserved_bytes: number | null;
  kept_limit_bytes: number | null;
  over_bytes: number | null;
  cores_used: number | null;
  cores: number | null;
  gpus: number | null;
  gpu_bytes: number | null;
  busy_gpus: number | null;
  idle_gpus: number | null;
  idle_seconds: number | null;
  is_partial: boolean;
  issues: JobIssue[];
}

export interface ClusterNode extends Provenance {
  host: string;
  memory_bytes: number | null;
  used_bytes: number | null;
  reserved_bytes: number | null;
  load: number | null;
  cores: number | null;
  jobs: number;
  issues: NodeIssue[];
  agent_age_seconds: number | null;
}

export interface ClusterReport {
  time: number;
  scheduler: string | null;
  scheduler_age_seconds: number | null;
  agent_age_seconds: number | null;
  has_agents: boolean;
  is_pending: boolean;
  warnings: string[];
  totals: {
    jobs: number;
    agent_jobs: number;
    stale_jobs: number;
    measured_jobs: number;
    needed_bytes: number | null;
    reserved_bytes: number | null;
    nodes: number;
    agent_nodes: number;
    job_issues: Record<JobIssue, number | null>;
    node_issues: Record<NodeIssue, number | null>;
  };
  matching_jobs: number;
  jobs: RunningJob[];
  nodes: ClusterNode[];
}
