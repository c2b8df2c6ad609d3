import { useFetch } from "../api";
import { AsyncContent, Heading } from "../components/common";
import { Breadcrumbs, PeriodPicker, getScopeParameters } from "../components/controls";
import { formatCompact, formatDate, parseEpochSeconds } from "../format";
import { encodeQuery, type Route } from "../router";
import "./impact.css";
import { MailImpact } from "./impact-mail";
import { TakeOverImpact } from "./impact-take-over";
import type { Impact } from "./impact-types";

function Headline({ impact: { mail, take_over: takeOver, since, until } }: { impact: Impact }) {
  const formatAmount = (hours: number) => (
    <em class={`impact-amount ${hours < 0 ? "danger" : "success"}`}>
      {formatCompact(Math.abs(hours))} GiB-hours
    </em>
  );
  const [freed, saved] = [mail.freed_gib_hours, takeOver.net_gib_hours];
  const [start, end] = [parseEpochSeconds(since), parseEpochSeconds(until)];
  return (
    <div>
      <Heading title="Impact">
        {freed !== null && [freed < 0 ? "Mail cost " : "Mail freed ", formatAmount(freed)]}
        {saved !== null && [
          freed === null ? "Take-over " : ", and take-over ",
          saved < 0 ? "cost " : "saved ",
          formatAmount(saved),
        ]}
        {freed === null && saved === null && "No effect on memory is known yet"}
      </Heading>
      {start !== null && end !== null && start < end && (
        <p class="muted">
          Jobs that ran from {formatDate(start)} to {formatDate(end - 1)}. Savings are net of the
          work that was lost to kills.
        </p>
      )}
    </div>
  );
}

export function ImpactPage({ route }: { route: Route }) {
  const fetchState = useFetch<Impact>(`impact${encodeQuery(getScopeParameters(route.query))}`);
  return (
    <>
      <div class="toolbar">
        <Breadcrumbs route={route} rootLabel="Did it help?" />
        <PeriodPicker route={route} />
      </div>
      <AsyncContent fetchState={fetchState}>
        {(impact) => (
          <>
            <Headline impact={impact} />
            <MailImpact impact={impact} route={route} />
            <TakeOverImpact impact={impact} />
          </>
        )}
      </AsyncContent>
    </>
  );
}
