import { parseEpochSeconds } from "./format";
import type { Route } from "./router";
import type { Job } from "./types";

/** The parameters of /api/job. Two clusters may have the same job ID and start time. */
export const ATTEMPT_PARAMETERS = ["id", "start", "cluster", "user"];

export type AttemptIdentity = Pick<Job, "job_id" | "start_time" | "cluster" | "user">;

export const getJobRoute = (job: AttemptIdentity): Route | null =>
  job.job_id
    ? {
        page: "job",
        query: {
          id: job.job_id,
          start: parseEpochSeconds(job.start_time)?.toString(),
          cluster: job.cluster ?? undefined,
          user: job.user ?? undefined,
        },
      }
    : null;

/** Returns the memory allocation of `job`, or null if it is unknown or equals the request. */
export const getDistinctAllocation = (job: Job) =>
  job.allocated_bytes === job.requested_bytes ? null : job.allocated_bytes;
