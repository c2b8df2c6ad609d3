// tests/system/test_browser_now.py provides the output of `top --cluster` and `backtest`.
import type { Locator, Page } from "@playwright/test";
import type { ClusterReport } from "../src/pages/now-types";
import { expect, expectAccessible, getFixtures, getHeading, test } from "./harness";

const { url, cluster, backtests } = getFixtures<{
  url: string;
  cluster: ClusterReport;
  backtests: { command: string; row: Record<string, number | string> }[];
}>();

const formatGib = (size: number | null) => (size === null ? "–" : `${size / 2 ** 30} GiB`);
const getRows = (page: Page, label: string) =>
  page.getByRole("region", { name: label, exact: true }).locator("tbody tr");
const getCell = (row: Locator, label: string) => row.locator(`td[data-label="${label}"]`);
const getTileValue = (page: Page, label: string) =>
  page.locator(".tile", { has: page.getByText(label, { exact: true }) }).locator(".value");

const UNIT_FACTORS: Record<string, number> = { min: 60, h: 3600, K: 1e3, M: 1e6 };

/** Asserts that `cell` shows `expected` to three digits. */
async function expectValue(cell: Locator, expected: unknown) {
  const text = (await cell.innerText()).replace("none", "0").replaceAll(",", "");
  const [, value, unit = ""] = /^(-?[\d.]+) ?(min|h\b|K|M)?/.exec(text.trim()) ?? [];
  const error = Math.abs(Number(value) * (UNIT_FACTORS[unit] ?? 1) - Number(expected));
  expect(error, text).toBeLessThanOrEqual(Math.abs(Number(expected)) * 0.005);
}

async function expectNoHorizontalScroll(page: Page) {
  await page.setViewportSize({ width: 390, height: 800 });
  await expect.poll(() => page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
}

test("the Now page equals top --cluster", async ({ page }) => {
  await page.goto(`${url}#/now`);
  await expect(getHeading(page)).toHaveText(/^6 jobs are running.*5 .*50%/);
  await expect(page.locator(".source-list")).toHaveText(/2 agents, up to \d+ s old.*Slurm, /);
  const jobRows = getRows(page, "Running jobs");
  await expect(jobRows).toHaveText(cluster.jobs.map(({ job_id }) => new RegExp(`^${job_id} `)));
  for (const [index, job] of cluster.jobs.entries()) {
    await expect(jobRows.nth(index).locator(".capacity-bar")).toHaveText(
      `${formatGib(job.needed_bytes)} of ${formatGib(job.reserved_bytes)}`,
    );
    await expect(jobRows.nth(index).locator(".badge")).toHaveCount(job.issues.length);
  }
  await expect(jobRows.locator(".badge")).toHaveText([
    "6 GiB over",
    "Over its cores",
    "Hung? Idle 90 min",
    "1 idle GPU",
  ]);
  const nodeRows = getRows(page, "Nodes");
  await expect(nodeRows.locator(".capacity-bar")).toHaveText(
    cluster.nodes.map((node) => `${formatGib(node.used_bytes)} of ${formatGib(node.memory_bytes)}`),
  );
  await expect(nodeRows.locator(".badge")).toHaveText([/Near its/, /Overloaded/, /silent for 2/]);
  const { job_issues, node_issues } = cluster.totals;
  await expect(page.locator(".issue-tiles .value")).toHaveText(
    [...Object.values(job_issues), node_issues.near_limit, node_issues.overloaded].map(
      (count) => new RegExp(`^${count} `),
    ),
  );
  await expectAccessible(page);

  await page.getByRole("link", { name: "Hung", exact: true }).click();
  await expect(jobRows).toHaveText([/^3 /]);
  await page.getByRole("link", { name: "cy", exact: true }).click();
  await expect(getHeading(page)).toHaveText(/^1 job is running/);
  await expect(nodeRows).toHaveText([/^n1/]);
  await expectNoHorizontalScroll(page);
});

test("the Predictor page equals its backtest commands", async ({ page }) => {
  await page.goto(`${url}#/predictor`);
  const queueRows = getRows(page, "Queue");
  const modes = [
    ["Request is limit", "queue_request_is_limit"],
    ["Kept limit", "queue_kept_limit"],
  ] as const;
  for (const [index, [title, prefix]] of modes.entries()) {
    const { command, row } = backtests[index]!;
    const response = page.waitForResponse(new RegExp(`keep_limit=${index}`));
    await page.getByRole("link", { name: title }).click();
    await response;
    await expect(page.getByRole("link", { name: title })).toHaveAttribute("aria-current");
    await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
    await expectValue(getTileValue(page, "Saved"), row.saved_gib_hours);
    const card = page.locator(".card", { has: page.getByRole("heading", { name: title }) });
    await expect(card).toContainText(String(row.verdict_reason));
    const shownCommand = await card.locator("code").last().innerText();
    expect(shownCommand.replaceAll("\\\n  ", "")).toBe(command);
    for (const [rowTitle, rowPrefix] of [
      ["Recorded", "recorded"],
      ["Owners’ requests", "queue_requested"],
      [title, prefix],
    ]) {
      const queueRow = queueRows.filter({ hasText: rowTitle });
      await expectValue(getCell(queueRow, "Mean delay"), row[`${rowPrefix}_mean_delay_seconds`]);
      await expectValue(getCell(queueRow, "95% delay"), row[`${rowPrefix}_p95_delay_seconds`]);
    }
    const modeRow = queueRows.filter({ hasText: title });
    await expectValue(getCell(modeRow, "Nodes freed"), row[`${prefix}_nodes_freed`]);
    await expectValue(getCell(modeRow, "Killed"), row[`${prefix}_killed_jobs`]);
  }
  await expectAccessible(page);
  await expectNoHorizontalScroll(page);
});
