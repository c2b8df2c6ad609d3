// The viewer's own jobs: their latest failures, the requests to change, and then all of them.
import { useFetch } from "../api";
import { Advice } from "../components/advice";
import { ChangeList } from "../components/changes";
import { AsyncContent, Badge, Card, Heading, NoJobsMessage } from "../components/common";
import { PeriodPicker, getScopeParameters } from "../components/controls";
import { formatCount, formatDateTime, formatNumber, parseEpochSeconds } from "../format";
import { useHistoryState } from "../history";
import { getJobRoute } from "../job";
import { Link, encodeQuery, type Query, type Route } from "../router";
import type { Failure, JobSummary, RequestChange } from "../types";
import { JobList, formatDateSpan } from "./jobs";

const INITIAL_FAILURE_COUNT = 5;
const MAX_FAILURE_COUNT = 100;

function FailureItem({ failure }: { failure: Failure }) {
  const earlierCount = failure.failures - 1;
  const details = [
    failure.end_time && formatDateTime(parseEpochSeconds(failure.end_time)),
    failure.cluster,
    earlierCount > 0 && `${formatCount(earlierCount, "earlier run")} ended the same way`,
  ];
  return (
    <li>
      <div>
        <h3>
          <Link to={getJobRoute(failure)}>{failure.summary}</Link>
        </h3>
        <p class="muted">{details.filter(Boolean).join(" · ")}</p>
        <p class="metadata">
          <Badge code={failure.verdict} />
          {failure.completed_later && <span class="badge success">A later run completed</span>}
        </p>
      </div>
      <Advice
        paragraphs={failure.advice.split("\n")}
        directives={failure.directives}
        fittingNodeCount={failure.nodes_that_fit}
      />
    </li>
  );
}

function FailureList({ scope, failedCount }: { scope: Query; failedCount: number }) {
  const [limit, setLimit] = useHistoryState("failure limit", INITIAL_FAILURE_COUNT);
  const fetchState = useFetch<Failure[]>(`failures${encodeQuery({ ...scope, limit: `${limit}` })}`);
  const hasMore = (failures: Failure[]) =>
    failures.length === limit &&
    limit < MAX_FAILURE_COUNT &&
    failures.reduce((sum, { failures: count }) => sum + count, 0) < failedCount;
  return (
    <Card title="Latest failures" subtitle="one for each job name and cause, memory and time first">
      <AsyncContent fetchState={fetchState}>
        {(failures) => (
          <>
            <ol class="failures">
              {failures.map((failure) => (
                <FailureItem failure={failure} />
              ))}
            </ol>
            {hasMore(failures) && (
              <div class="table-footer">
                <button onClick={() => setLimit(Math.min(limit * 4, MAX_FAILURE_COUNT))}>
                  Show more
                </button>
              </div>
            )}
          </>
        )}
      </AsyncContent>
    </Card>
  );
}

function OwnChanges({ scope }: { scope: Query }) {
  const fetchState = useFetch<RequestChange[]>(`changes${encodeQuery(scope)}`);
  return (
    <AsyncContent fetchState={fetchState}>
      {(changes) =>
        changes.length > 0 && (
          <Card title="Requests to change" subtitle="a smaller request also starts sooner">
            <ChangeList changes={changes} query={scope} />
          </Card>
        )
      }
    </AsyncContent>
  );
}

function FailureHeading({ summary, failedCount }: { summary: JobSummary; failedCount: number }) {
  return (
    <div>
      <Heading title="My jobs">
        {failedCount > 0 ? <em>{formatNumber(failedCount)}</em> : "None"} of your{" "}
        {formatCount(summary.jobs, "job")} failed
      </Heading>
      <p class="muted">{formatDateSpan(summary)}</p>
    </div>
  );
}

export function MyJobsPage({ route, user }: { route: Route; user: string }) {
  const scope = { ...getScopeParameters(route.query), user };
  const allJobs = useFetch<JobSummary>(`job_summary${encodeQuery(scope)}`);
  const failedJobs = useFetch<JobSummary>(
    `job_summary${encodeQuery({ ...scope, only: "failed" })}`,
  );
  const renderContent = (summary: JobSummary, failedCount: number) => (
    <>
      <FailureHeading summary={summary} failedCount={failedCount} />
      {failedCount > 0 && <FailureList scope={scope} failedCount={failedCount} />}
      <OwnChanges scope={scope} />
      <JobList route={route} user={user} />
    </>
  );
  return (
    <>
      <div class="toolbar">
        <span class="breadcrumbs">Jobs of {user}</span>
        <PeriodPicker route={route} />
      </div>
      <AsyncContent fetchState={allJobs}>
        {(summary) =>
          summary.jobs === 0 ? (
            <>
              <Heading title="My jobs" />
              <NoJobsMessage implicitFilters={{ user }} />
            </>
          ) : (
            <AsyncContent fetchState={failedJobs}>
              {({ jobs: failedCount }) => renderContent(summary, failedCount)}
            </AsyncContent>
          )
        }
      </AsyncContent>
    </>
  );
}
