import { useEffect, useRef } from "preact/hooks";
import { fetchJson, useFetch } from "../api";
import { AsyncContent, Card, Heading, NoJobsMessage } from "../components/common";
import {
  Breadcrumbs,
  PeriodPicker,
  SegmentedControl,
  getScopeParameters,
} from "../components/controls";
import { JOB_COLUMNS, JOB_CSV_COLUMNS } from "../components/job-columns";
import { CsvButton, Table, useSortOrder } from "../components/table";
import { formatCount, formatDate, formatNumber } from "../format";
import { encodeQuery, navigate, type Query, type Route } from "../router";
import type { Job, JobSummary } from "../types";

const PAGE_SIZE = 25;
const MAX_EXPORT_ROW_COUNT = 10_000;
const MAX_OFFSET = 100_000;
const SUBSET_OPTIONS = {
  "": "All",
  failed: "Failed",
  killed: "Killed for memory",
  measured: "Measured",
};

export const formatDateSpan = ({ first_seen: first, last_seen: last }: JobSummary) =>
  first === null ? undefined : [...new Set([formatDate(first), formatDate(last)])].join(" to ");

/** Next continues after the last job that is shown, so jobs that arrive cause no repeats. */
function Pager({ route, jobs, summary }: { route: Route; jobs: Job[]; summary?: JobSummary }) {
  const { offset, after } = route.query;
  const shownJobs = jobs.slice(0, PAGE_SIZE);
  const precedingCount = summary?.preceding_jobs ?? 0;
  const previousOffset = Math.min(precedingCount - PAGE_SIZE, MAX_OFFSET);
  const navigateToPage = (position: Query) =>
    navigate({ ...route, query: { ...route.query, offset: "", after: "", ...position } });
  return (
    <div class="table-footer">
      {summary && (
        <span class="muted">
          {formatNumber(precedingCount + 1)} to {formatNumber(precedingCount + shownJobs.length)} of{" "}
          {formatNumber(summary.jobs)}
        </span>
      )}
      <button
        disabled={!summary || (!offset && !after)}
        onClick={() => navigateToPage(previousOffset > 0 ? { offset: `${previousOffset}` } : {})}
      >
        Previous
      </button>
      <button
        disabled={jobs.length <= PAGE_SIZE}
        onClick={() => navigateToPage({ after: shownJobs.at(-1)?.cursor })}
      >
        Next
      </button>
    </div>
  );
}

/** A job table that the server sorts and paginates. With `user`, it has only that user's jobs. */
export function JobList({ route, user }: { route: Route; user?: string }) {
  const { query } = route;
  const sorting = useSortOrder(route, "-end_time");
  const implicitFilters = user ? { user } : {};
  const filter = {
    ...getScopeParameters(query),
    ...implicitFilters,
    q: query.q,
    only: query.only,
    sort: sorting.sortOrder,
  };
  const pageQuery = { ...filter, offset: query.offset, after: query.after };
  const fetchState = useFetch<Job[]>(
    `jobs${encodeQuery({ ...pageQuery, limit: String(PAGE_SIZE + 1) })}`,
  );
  const summaryState = useFetch<JobSummary>(`job_summary${encodeQuery(pageQuery)}`);
  const summary = summaryState.isStale ? undefined : summaryState.data;

  // The first result of a search gets the focus, so that Enter opens it.
  const tableRef = useRef<HTMLDivElement>(null);
  const loadedSearch = !fetchState.isStale && query.q;
  useEffect(() => {
    if (loadedSearch && !query.sort)
      tableRef.current?.querySelector<HTMLElement>("tbody a")?.focus({ preventScroll: true });
  }, [loadedSearch]);

  const isExportPartial = (summary?.jobs ?? 0) > MAX_EXPORT_ROW_COUNT;
  const actions = [
    <SegmentedControl
      route={route}
      label="Kind"
      name="only"
      options={SUBSET_OPTIONS}
      selected={query.only ?? ""}
    />,
    summary?.jobs !== 0 && (
      <CsvButton
        fileSuffix="jobs"
        label={
          isExportPartial ? `Export the first ${formatNumber(MAX_EXPORT_ROW_COUNT)}` : undefined
        }
        columns={JOB_CSV_COLUMNS}
        getRows={() =>
          fetchJson<Job[]>(`jobs${encodeQuery({ ...filter, limit: String(MAX_EXPORT_ROW_COUNT) })}`)
        }
      />
    ),
  ];
  const columns = JOB_COLUMNS.filter(({ key }) => !user || key !== "user");
  return (
    <Card
      title={summary ? formatCount(summary.jobs, "job") : "Jobs"}
      subtitle={summary && formatDateSpan(summary)}
      actions={actions}
    >
      <AsyncContent fetchState={fetchState}>
        {(jobs) =>
          jobs.length === 0 ? (
            <NoJobsMessage implicitFilters={implicitFilters} />
          ) : (
            <div ref={tableRef} class="job-table">
              <Table label="Jobs" columns={columns} rows={jobs.slice(0, PAGE_SIZE)} {...sorting} />
              <Pager route={route} jobs={jobs} summary={summary} />
            </div>
          )
        }
      </AsyncContent>
    </Card>
  );
}

export function JobsPage({ route }: { route: Route }) {
  const { q, host } = route.query;
  return (
    <>
      <div class="toolbar">
        <Breadcrumbs route={route} rootLabel="Jobs" leafLabel={q} />
        <PeriodPicker route={route} />
      </div>
      <Heading title={q ? `Search for “${q}”` : host ? `Jobs on ${host}` : "Jobs"} />
      <JobList route={route} />
    </>
  );
}
