// The table of a measured job's commands.
import { formatBytes, formatCompact, formatDuration, formatNumber } from "../format";
import type { Measurement, Stage } from "../types";
import { Card } from "./common";
import { SortedTable, makeFieldColumn, useSortOrder, type Column } from "./table";

/** Returns the name of `stage`, with its process count if it had several. */
export const formatStageName = ({ name, most_processes: processCount }: Stage) =>
  `${name ?? "?"}${processCount > 1 ? ` ×${processCount}` : ""}`;

const STAGE_COLUMNS: Column<Stage>[] = [
  {
    key: "name",
    title: "Command",
    isText: true,
    getValue: ({ name }) => name ?? "",
    renderCell: formatStageName,
  },
  makeFieldColumn("start_seconds", "Start", formatDuration),
  makeFieldColumn("duration_seconds", "Duration", formatDuration),
  {
    key: "runs",
    title: "Runs",
    getValue: ({ runs }) => (runs > 1 ? runs : null),
    renderCell: ({ runs }) => formatNumber(runs),
  },
  makeFieldColumn("peak_bytes", "Peak", formatBytes),
  makeFieldColumn("cores_in_use", "Cores in use", formatCompact),
  {
    key: "largest_rank",
    title: "Largest rank",
    getValue: ({ rank_summary: ranks }) => ranks?.largest_peak_bytes ?? null,
    renderCell: ({ rank_summary: ranks }) =>
      ranks && `${formatBytes(ranks.largest_peak_bytes)} (rank ${ranks.largest_index})`,
  },
  {
    key: "typical_rank",
    title: "Typical rank",
    getValue: ({ rank_summary: ranks }) => ranks?.median_peak_bytes ?? null,
    renderCell: ({ rank_summary: ranks }) => ranks && formatBytes(ranks.median_peak_bytes),
  },
];

export function StageTable({ measured: { stages } }: { measured: Measurement }) {
  const sorting = useSortOrder(undefined, "start_seconds");
  if (stages.length === 0) return null;
  return (
    <Card title="Stages">
      <SortedTable label="Stages" columns={STAGE_COLUMNS} rows={stages} {...sorting} />
    </Card>
  );
}
