// The Predictor page's verdicts and simulated queue.
import "./take-over.css";
import { Card, Snippet } from "../components/common";
import { formatCount, formatDuration, formatNumber, formatPercent } from "../format";
import type {
  ModeResult,
  QueueDelay,
  SimulatedQueue,
  Simulation,
  TakeOver,
  TakeOverMode,
} from "./predictor-types";

export const MODE_TITLES: Record<TakeOverMode, string> = {
  request_is_limit: "Request is limit",
  kept_limit: "Kept limit",
};

const MODE_DESCRIPTIONS: Record<TakeOverMode, string> = {
  request_is_limit: "a job above its new request is killed",
  kept_limit: "only the reservation is lowered",
};

const VERDICTS: Record<ModeResult["verdict"], { text: string; className: string }> = {
  turn_on: { text: "Turn it on", className: "success" },
  turn_on_for_users: { text: "Turn it on for these users", className: "success" },
  do_not_turn_on: { text: "Do not turn it on", className: "danger" },
  cannot_tell: { text: "This history cannot tell", className: "warning" },
};

const formatDelay = (seconds: number) => (seconds > 0 ? formatDuration(seconds) : "none");

/** Adds shell line continuations, so that a narrow card does not break an option in two. */
const wrapCommand = (command: string) =>
  ["--since", "--until", "--store"].reduce(
    (text, option) => text.replace(` ${option} `, ` \\\n  ${option} `),
    command,
  );

function VerdictCard({ result }: { result: ModeResult }) {
  const { text, className } = VERDICTS[result.verdict];
  return (
    <Card title={MODE_TITLES[result.mode]} subtitle={MODE_DESCRIPTIONS[result.mode]}>
      <div class="take-over-verdict">
        <p class={`verdict-text ${className}`}>{text}</p>
        <p>{result.verdict_reason}</p>
        {result.settings.length > 0 && (
          <>
            <p class="muted">In the site’s config.toml</p>
            <Snippet text={result.settings.join("\n")} />
          </>
        )}
        <p class="muted">Reproduce it</p>
        <Snippet text={wrapCommand(result.command)} />
      </div>
    </Card>
  );
}

interface QueueRow {
  title: string;
  variant: "recorded" | "requested" | "take-over";
  delay: QueueDelay;
  queue?: SimulatedQueue;
}

function listQueueRows({ recorded, requested }: Simulation, modes: ModeResult[]): QueueRow[] {
  const rows: QueueRow[] = recorded
    ? [{ title: "Recorded", variant: "recorded", delay: recorded }]
    : [];
  rows.push({
    title: "Owners’ requests",
    variant: "requested",
    delay: requested,
    queue: requested,
  });
  for (const { mode, queue } of modes)
    if (queue) rows.push({ title: MODE_TITLES[mode], variant: "take-over", delay: queue, queue });
  return rows;
}

const QUEUE_TITLES = ["Mean delay", "95% delay", "Reserved", "Killed", "Hours lost", "Nodes freed"];

function QueueTable({ simulation, modes }: { simulation: Simulation; modes: ModeResult[] }) {
  const rows = listQueueRows(simulation, modes);
  const maxDelay = Math.max(...rows.map(({ delay }) => delay.mean_delay_seconds)) || 1;
  const ownerGibHours = simulation.requested.reserved_gib_hours;
  const renderCells = ({ variant, delay, queue }: QueueRow) => [
    <span class={`delay-bar ${variant}`}>
      <span class="track">
        <span style={{ width: `${(delay.mean_delay_seconds / maxDelay) * 100}%` }} />
      </span>
      <b>{formatDelay(delay.mean_delay_seconds)}</b>
    </span>,
    formatDelay(delay.p95_delay_seconds),
    queue && formatPercent(ownerGibHours ? queue.reserved_gib_hours / ownerGibHours : null),
    queue && formatNumber(queue.killed_jobs),
    queue && formatNumber(queue.lost_hours),
    variant === "take-over" && <b>{formatNumber(queue?.nodes_freed)}</b>,
  ];
  return (
    <div class="table-container queue-table" role="region" aria-label="Queue" tabIndex={0}>
      <table>
        <thead>
          <tr>
            <th scope="col" class="text">
              Requests
            </th>
            {QUEUE_TITLES.map((title) => (
              <th scope="col">{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr>
              <td class="text">{row.title}</td>
              {renderCells(row).map((cell, index) => (
                <td data-label={QUEUE_TITLES[index]}>{cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function QueueNotes({
  simulation: { requested, nodes, oversized_jobs },
}: {
  simulation: Simulation;
}) {
  const { memory_delay_fraction, nodes_needed } = requested;
  return (
    <p class="muted queue-notes">
      {memory_delay_fraction !== null &&
        `Memory caused ${formatPercent(memory_delay_fraction)} of the owners’ delay. `}
      {nodes_needed !== null &&
        nodes_needed < nodes &&
        `Their requests need only ${formatCount(nodes_needed, "node")}, ` +
          "and nodes freed count from there. "}
      {oversized_jobs > 0 &&
        `Left out: ${formatCount(oversized_jobs, "job")} that no node can take. `}
      The simulation has no fair share, user limits or dependencies, so its delays compare the modes
      and are not a forecast. Jobs end in another order than in the replay above, so the kills
      differ.
    </p>
  );
}

function QueueCard({ takeOver: { simulation, modes, has_nodes } }: { takeOver: TakeOver }) {
  if (simulation) {
    const { jobs, nodes } = simulation;
    return (
      <Card
        title="The queue"
        subtitle={`simulated with ${formatCount(jobs, "job")} on ${formatCount(nodes, "node")}`}
      >
        <QueueTable simulation={simulation} modes={modes} />
        <QueueNotes simulation={simulation} />
      </Card>
    );
  }
  return (
    <Card title="The queue" subtitle="not simulated">
      {has_nodes ? (
        <p>No finished job fits the nodes.</p>
      ) : (
        <p>
          The delay and the nodes freed need the sizes of the nodes. Set <code>nodes.sizes</code>,
          or run <code>jobfit nodes</code> as the server’s user, and then restart the server.
        </p>
      )}
    </Card>
  );
}

export function TakeOverSection({ takeOver }: { takeOver: TakeOver }) {
  return (
    <>
      <div class="columns equal-width">
        {takeOver.modes.map((result) => (
          <VerdictCard result={result} />
        ))}
      </div>
      <QueueCard takeOver={takeOver} />
    </>
  );
}
