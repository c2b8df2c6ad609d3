// Selects a month or a range of dates. The route's `until` is exclusive, as in the API, and the
// controls show the day before it.
import { useEffect, useRef, useState } from "preact/hooks";
import { useFetch } from "../api";
import { TIME_ZONE, formatIsoDate } from "../format";
import { formatHref, navigate, type Query, type Route } from "../router";
import type { JobSummary } from "../types";

interface DateRangeProps {
  query: Query;
  /** Returns the route that has the `since` and `until` of `range`. */
  getRoute: (range: Query) => Route;
}

const DAY_MS = 86_400_000;

// A calendar date is represented by its midnight in UTC.
const toIsoDate = (ms: number) => new Date(ms).toISOString().slice(0, 10);
const isIsoDate = (text = "") => /^\d{4}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text));
const addDays = (date: string, dayCount: number) => toIsoDate(Date.parse(date) + dayCount * DAY_MS);
const getLastDate = ({ until }: Query) => (until && isIsoDate(until) ? addDays(until, -1) : until);

const formatCalendarDate = (date: string, options: Intl.DateTimeFormatOptions) =>
  isIsoDate(date)
    ? new Date(date).toLocaleDateString("en-GB", { ...options, timeZone: "UTC" })
    : date;

const getMonthRange = (year: number, monthIndex: number) => ({
  since: toIsoDate(Date.UTC(year, monthIndex)),
  until: toIsoDate(Date.UTC(year, monthIndex + 1)),
});

function isWholeMonth({ since = "", until }: Query) {
  if (!isIsoDate(since)) return false;
  const month = getMonthRange(new Date(since).getUTCFullYear(), new Date(since).getUTCMonth());
  return month.since === since && month.until === until;
}

function formatRange(query: Query) {
  if (isWholeMonth(query))
    return formatCalendarDate(query.since!, { month: "long", year: "numeric" });
  const [first, last] = [query.since, getLastDate(query)].map(
    (date) => date && formatCalendarDate(date, { dateStyle: "medium" }),
  );
  return first && last ? `${first} to ${last}` : first ? `From ${first}` : `Up to ${last}`;
}

function MonthGrid({ query, getRoute, onSelect }: DateRangeProps & { onSelect: () => void }) {
  const { data: summary, isStale } = useFetch<JobSummary>("job_summary");
  const [steppedYear, setSteppedYear] = useState<number>();
  const initialDate = isIsoDate(query.since)
    ? query.since!
    : formatIsoDate(summary?.last_seen ?? Date.now() / 1000);
  const year = steppedYear ?? Number(initialDate.slice(0, 4));
  const months = Array.from({ length: 12 }, (_, index) => getMonthRange(year, index));
  return (
    <div class="stack" aria-busy={isStale}>
      <div class="year-stepper">
        <button aria-label="Previous year" onClick={() => setSteppedYear(year - 1)}>
          ‹
        </button>
        <b>{year}</b>
        <button aria-label="Next year" onClick={() => setSteppedYear(year + 1)}>
          ›
        </button>
      </div>
      <div class="month-grid">
        {months.map((range) => (
          <a
            href={formatHref(getRoute(range))}
            aria-label={formatRange(range)}
            aria-current={(range.since === query.since && range.until === query.until) || undefined}
            onClick={onSelect}
          >
            {formatCalendarDate(range.since, { month: "long" }).slice(0, 3)}
          </a>
        ))}
      </div>
    </div>
  );
}

function DateInputs({ query, getRoute }: DateRangeProps) {
  const renderInput = (label: string, name: string, value: string | undefined, dayOffset = 0) => (
    <label>
      <span class="muted">{label}</span>
      <input
        type="date"
        max="9998-12-31"
        value={value ?? ""}
        onChange={({ currentTarget: { value: date } }) => {
          // A partially typed year has a leading zero.
          if (!date.startsWith("0"))
            navigate(getRoute({ [name]: date && addDays(date, dayOffset) }));
        }}
      />
    </label>
  );
  return (
    <div class="date-inputs">
      {renderInput("First day", "since", query.since)}
      {renderInput("Last day", "until", getLastDate(query), 1)}
    </div>
  );
}

export function DateRangePicker(props: DateRangeProps) {
  const [isOpen, setOpen] = useState(false);
  const detailsRef = useRef<HTMLDetailsElement>(null);
  useEffect(() => {
    const closeIfOutside = ({ target }: Event) =>
      detailsRef.current?.contains(target as Node) || setOpen(false);
    addEventListener("pointerdown", closeIfOutside);
    return () => removeEventListener("pointerdown", closeIfOutside);
  }, []);
  const hasRange = !!(props.query.since || props.query.until);
  return (
    <details
      ref={detailsRef}
      class="date-range"
      open={isOpen}
      onToggle={({ currentTarget }) => setOpen(currentTarget.open)}
      onKeyDown={({ key }) => key === "Escape" && setOpen(false)}
    >
      <summary class={hasRange ? "selected" : ""}>
        {hasRange ? formatRange(props.query) : "Dates…"}
      </summary>
      {isOpen && (
        <div class="card date-panel">
          <MonthGrid {...props} onSelect={() => setOpen(false)} />
          <DateInputs {...props} />
          <p class="muted">Days begin at midnight in {TIME_ZONE}.</p>
        </div>
      )}
    </details>
  );
}
