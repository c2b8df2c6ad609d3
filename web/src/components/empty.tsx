// Says why the current route has no jobs, and links to a route that has some.
import type { ComponentChildren } from "preact";
import { useContext } from "preact/hooks";
import { SiteContext, embeddedData, useFetch } from "../api";
import { formatDate } from "../format";
import {
  FILTER_PARAMETERS,
  Link,
  PERIOD_PARAMETERS,
  encodeQuery,
  parseLocation,
  pickParameters,
  type Query,
} from "../router";
import type { JobSummary } from "../types";
import { Snippet } from "./snippet";

const ALL_TIME = { days: "all", since: undefined, until: undefined };

function EmptyState({ children }: { children?: ComponentChildren }) {
  return (
    <div class="card empty-state">
      <h2>No jobs here</h2>
      {children}
    </div>
  );
}

function SetupInstructions() {
  return (
    <>
      <p>No job is recorded yet. Jobs appear here as they arrive.</p>
      <p>Measure a command:</p>
      <Snippet text="jobfit run -- python3 train.py" />
      {useContext(SiteContext)?.role === "administrator" && (
        <>
          <p>Load the scheduler’s history:</p>
          <Snippet text="jobfit ingest --since 30d" />
        </>
      )}
    </>
  );
}

function EmptyReason({ implicitFilters }: { implicitFilters?: Query }) {
  const { page, query } = parseLocation();
  const filters = pickParameters(query, [...FILTER_PARAMETERS, "q", "only"]);
  const { data: summary, isStale } = useFetch<JobSummary>(
    `job_summary${encodeQuery({ ...filters, ...implicitFilters })}`,
  );
  const renderReason = (reason: string, linkText: string, linkQuery: Query) => (
    <>
      <p>{reason}</p>
      <p>
        <Link to={{ page, query: linkQuery }}>{linkText}</Link>
      </p>
    </>
  );
  if (!summary || isStale) return <p aria-busy={isStale} />;
  const firstPage = { ...query, offset: undefined, after: undefined };
  const allTime = { ...firstPage, ...ALL_TIME };
  if (query.since && query.until && query.since >= query.until)
    return renderReason("The period ends before it starts.", "Show all time", allTime);
  if (query.offset || query.after)
    return renderReason("The list ends before this page.", "Go to the first page", firstPage);
  if (summary.jobs > 0) {
    const latest = summary.last_seen ? ` The latest was on ${formatDate(summary.last_seen)}.` : "";
    return renderReason(`There are none in this period.${latest}`, "Show all time", allTime);
  }
  if (!encodeQuery(filters)) return <SetupInstructions />;
  return renderReason(
    query.q ? `No job id, user or job name matches “${query.q}”.` : "No job matches the filters.",
    "Clear the filters",
    pickParameters(query, PERIOD_PARAMETERS),
  );
}

/** `implicitFilters` are those that the page applies besides the route's. */
export function NoJobsMessage(props: { implicitFilters?: Query }) {
  return <EmptyState>{!embeddedData && <EmptyReason {...props} />}</EmptyState>;
}
