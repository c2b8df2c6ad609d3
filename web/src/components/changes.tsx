// The lists of requests to change.
import { useState } from "preact/hooks";
import { formatBytes, formatCompact, formatCount, formatNumber } from "../format";
import { PERIOD_PARAMETERS, Link, pickParameters, type Query } from "../router";
import type { RequestChange } from "../types";
import { Card, JobName, Snippet } from "./common";

const INITIAL_CHANGE_COUNT = 3;

interface ChangeListProps {
  changes: RequestChange[];
  query: Query;
}

interface ChangeProps {
  change: RequestChange;
  query: Query;
}

function ChangeTitle({ change, query }: ChangeProps) {
  const { user, name } = change;
  const filters = { user, name: name.includes("*") ? "" : name };
  const details = [
    change.suggested_bytes === null && user,
    formatCount(change.jobs, "run"),
    formatCount(change.cores, "core"),
    change.nodes > 1 && formatCount(change.nodes, "node"),
  ];
  return (
    <div class="name" title={name}>
      <Link to={{ page: "", query: { ...pickParameters(query, PERIOD_PARAMETERS), ...filters } }}>
        <JobName name={name} />
      </Link>{" "}
      <span class="muted">{details.filter(Boolean).join(" · ")}</span>
    </div>
  );
}

function MemoryChange({ change, query }: ChangeProps) {
  return (
    <li>
      <div class="change-summary">
        <ChangeTitle change={change} query={query} />
        <div class="muted">
          Asked for {formatBytes(change.requested_bytes)} on average · peak{" "}
          {formatBytes(change.peak_bytes)}
        </div>
      </div>
      <div class="change-action">
        <div>
          frees <b>{formatCompact(change.freed_gib_hours)}</b> GiB-h
        </div>
        <Snippet text={change.directive ?? formatBytes(change.suggested_bytes)} />
      </div>
      {change.caveat && <div class="change-note warning">{change.caveat}</div>}
      {change.reason && (
        <details class="change-note muted">
          <summary>Also cores and time</summary>
          <p>{change.reason}</p>
          {change.directive && <Snippet text={change.directives.join("\n")} />}
        </details>
      )}
    </li>
  );
}

function ResourceChange({ change, query }: ChangeProps) {
  return (
    <li>
      <div class="change-summary">
        <ChangeTitle change={change} query={query} />
        <div class="muted">
          {change.reason} {change.caveat}
        </div>
      </div>
      <div class="change-action">
        {change.freed_core_hours > 0 && (
          <div>
            frees <b>{formatCompact(change.freed_core_hours)}</b> core-hours
          </div>
        )}
        {change.directives.length > 0 && <Snippet text={change.directives.join("\n")} />}
      </div>
    </li>
  );
}

export function ChangeList({ changes, query }: ChangeListProps) {
  const [isExpanded, setExpanded] = useState(false);
  const visibleChanges = isExpanded ? changes : changes.slice(0, INITIAL_CHANGE_COUNT);
  const hiddenCount = changes.length - visibleChanges.length;
  return (
    <>
      <ol class="changes">
        {visibleChanges.map((change) =>
          change.suggested_bytes === null ? (
            <ResourceChange change={change} query={query} />
          ) : (
            <MemoryChange change={change} query={query} />
          ),
        )}
      </ol>
      {hiddenCount > 0 && (
        <button class="more-changes" onClick={() => setExpanded(true)}>
          Show {formatNumber(hiddenCount)} more
        </button>
      )}
    </>
  );
}

/** Each user with all that they could free, and their changes. The first user is expanded. */
export function MemoryChanges({ changes, query }: ChangeListProps) {
  const memoryChanges = changes.filter((change) => change.suggested_bytes !== null);
  if (memoryChanges.length === 0) {
    return (
      <p class="empty-state">
        No memory request can be safely lowered. That takes three runs of a name with a known peak,
        one that completed with more than any that was killed, and a saving of a tenth.
      </p>
    );
  }
  const users = [...new Set(memoryChanges.map((change) => change.user))];
  const maxFreed = memoryChanges[0]?.user_freed_gib_hours ?? 1;
  const renderUser = (user: string, index: number) => {
    const userChanges = memoryChanges.filter((change) => change.user === user);
    const { user_changes: count, user_freed_gib_hours: freed } = userChanges[0]!;
    return (
      <details key={user} name="user-changes" class="user-changes" open={index === 0}>
        <summary>
          <b class="user">{user || "Not recorded"}</b>
          <span class="muted">{formatCount(count ?? 0, "change")}</span>
          <span class="share" aria-hidden>
            <span style={{ width: `${((freed ?? 0) / maxFreed) * 100}%` }} />
          </span>
          <span class="freed">
            <b>{formatCompact(freed)}</b> <span class="muted">GiB-h</span>
          </span>
        </summary>
        <ChangeList changes={userChanges} query={query} />
      </details>
    );
  };
  return <div>{users.map(renderUser)}</div>;
}

/** The changes that leave the memory as it is. Renders nothing if there are none. */
export function ResourceChanges({ changes, query }: ChangeListProps) {
  const resourceChanges = changes.filter((change) => change.suggested_bytes === null);
  if (resourceChanges.length === 0) return null;
  return (
    <Card title="Cores and time" subtitle="jobs that leave cores idle or run out of time">
      <ChangeList changes={resourceChanges} query={query} />
    </Card>
  );
}
