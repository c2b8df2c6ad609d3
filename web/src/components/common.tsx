import { createContext, type ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { SIGN_IN_MESSAGE, retryFailedRequests, type FetchState } from "../api";
import { UNKNOWN_PLACEHOLDER, formatPercent, toSentenceCase } from "../format";

export { NoJobsMessage } from "./empty";
export { Snippet } from "./snippet";

/** The sort order of a card's table, which the card's CSV export follows. */
export const CardSortContext = createContext<{ current?: string }>({});

interface ChildrenProps {
  children?: ComponentChildren;
}

export function Card(
  props: ChildrenProps & { title: string; subtitle?: string; actions?: ComponentChildren },
) {
  const sortOrderRef = useRef<string | undefined>(undefined);
  return (
    <CardSortContext.Provider value={sortOrderRef}>
      <section class="card">
        <div class="card-header">
          <h2>{props.title}</h2>
          {props.subtitle && <span class="muted">{props.subtitle}</span>}
          <div class="card-actions">{props.actions}</div>
        </div>
        {props.children}
      </section>
    </CardSortContext.Provider>
  );
}

export function Heading({ title, children }: ChildrenProps & { title: string }) {
  useEffect(() => void (document.title = `${title} · jobfit`), [title]);
  return <h1>{children ?? title}</h1>;
}

export function Tile(props: ChildrenProps & { label: string; value: string; unit?: string }) {
  return (
    <div class="card tile">
      <div class="muted">{props.label}</div>
      <div class="value">
        {props.value} <small>{props.unit}</small>
      </div>
      <div class="muted">{props.children}</div>
    </div>
  );
}

export function ErrorAlert({ message }: { message: string }) {
  return (
    <div class="card error-alert" role="alert">
      <p>{message.charAt(0).toUpperCase() + message.slice(1)}</p>
      {message === SIGN_IN_MESSAGE ? (
        <button onClick={() => location.reload()}>Reload</button>
      ) : (
        <button onClick={retryFailedRequests}>Retry</button>
      )}
    </div>
  );
}

/** Renders the loading, error or data state of `fetchState`. Stale data is dimmed. */
export function AsyncContent<T>(props: {
  fetchState: FetchState<T>;
  children: (data: T) => ComponentChildren;
}) {
  const { data, error, isStale } = props.fetchState;
  if (error && !isStale) return <ErrorAlert message={error} />;
  return (
    <div class="stack" aria-busy={isStale}>
      {data === undefined ? <p class="empty-state">Loading…</p> : props.children(data)}
    </div>
  );
}

/** Shows all of `name`, which wraps at its separators. A workflow step's prefix is muted. */
export function JobName({ name }: { name: string }) {
  const stepIndex = name.lastIndexOf(":") + 1;
  const addBreaks = (text: string) =>
    text.split(/(?<=[:_/.])/).map((part) => [part, name.length > 24 && <wbr />]);
  return (
    <span class="job-name">
      {stepIndex > 0 && <span class="step-prefix">{addBreaks(name.slice(0, stepIndex))}</span>}
      {addBreaks(name.slice(stepIndex))}
    </span>
  );
}

/** A bar that shows `value`, the used fraction of the reserved memory. */
export function Meter({ value }: { value: number | null }) {
  if (value === null) return <>{UNKNOWN_PLACEHOLDER}</>;
  return (
    <span class={value >= 1.005 ? "meter overrun" : "meter"}>
      <span class="track">
        <span style={{ width: `${Math.min(value, 1) * 100}%` }} />
      </span>
      <span>{formatPercent(value)}</span>
    </span>
  );
}

export function Sparkline({ values }: { values: number[] }) {
  const maxValue = Math.max(...values);
  if (values.length < 2 || maxValue <= 0) return null;
  const bars = values.map(
    (value, i) => `M${i + 0.5} 20v${-Math.max((value / maxValue) * 20, 0.6)}`,
  );
  return (
    <svg
      class="sparkline"
      viewBox={`0 0 ${values.length} 20`}
      preserveAspectRatio="none"
      aria-hidden
    >
      <path d={bars.join("")} />
    </svg>
  );
}

const BADGE_CLASSES: Record<string, string> = {
  completed: "success",
  out_of_memory: "danger",
  miscounted: "danger",
  host_out_of_memory: "danger",
  program_memory_limit: "danger",
  gpu_out_of_memory: "danger",
  shared_memory_full: "danger",
  time_limit: "warning",
  failed: "warning",
  running: "active",
};

const BADGE_LABELS: Record<string, string> = {
  miscounted: "Killed by a miscount",
  gpu_out_of_memory: "Out of GPU memory",
  time_limit: "Timed out",
};

/** `code` is a job state or a verdict. */
export function Badge({ code }: { code: string | null }) {
  if (!code) return <>{UNKNOWN_PLACEHOLDER}</>;
  return (
    <span class={`badge ${BADGE_CLASSES[code.toLowerCase()] ?? ""}`}>
      {BADGE_LABELS[code] ?? toSentenceCase(code)}
    </span>
  );
}
