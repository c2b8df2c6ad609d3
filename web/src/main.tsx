import "uplot/dist/uPlot.min.css";
import "./style.css";
import { render } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { SiteContext, embeddedData, useFetch } from "./api";
import { ErrorAlert } from "./components/common";
import { Footer, Header, SearchForm } from "./components/header";
import { useScrollRestoration } from "./history";
import { HostsPage } from "./pages/hosts";
import { ImpactPage } from "./pages/impact";
import { JobDetailsView, JobPage } from "./pages/job";
import { JobsPage } from "./pages/jobs";
import { MyJobsPage } from "./pages/my-jobs";
import { NowPage } from "./pages/now";
import { OverviewPage, SavedReport } from "./pages/overview";
import { PredictorPage } from "./pages/predictor";
import {
  FILTER_PARAMETERS,
  PERIOD_PARAMETERS,
  formatHref,
  pickParameters,
  useRoute,
  type Route,
} from "./router";
import type { EmbeddedData, SiteInfo } from "./types";

const POLL_INTERVAL_SECONDS = 3;
const MY_JOBS_ROUTE: Route = { page: "mine", query: {} };
const TABS = {
  "": "Overview",
  now: "Now",
  mine: "My jobs",
  jobs: "Jobs",
  hosts: "Hosts",
  predictor: "Predictor",
  impact: "Impact",
};

function Page({ route, site }: { route: Route; site: SiteInfo }) {
  if (route.page === "job") return <JobPage route={route} />;
  if (route.page === "mine") return <MyJobsPage route={route} user={site.login} />;
  if (route.page === "jobs") return <JobsPage route={route} />;
  if (route.page === "now") return <NowPage route={route} />;
  if (route.page === "hosts") return <HostsPage route={route} />;
  if (route.page === "predictor") return <PredictorPage route={route} />;
  if (route.page === "impact") return <ImpactPage route={route} />;
  return <OverviewPage route={route} site={site} />;
}

function Dashboard() {
  const requestedRoute = useRoute();
  const { data: site, error } = useFetch<SiteInfo>("site", () => POLL_INTERVAL_SECONDS);
  // Without a route in the address, a user who manages nobody lands on their own jobs.
  const route = !location.hash && site?.role === "user" ? MY_JOBS_ROUTE : requestedRoute;
  const mainRef = useRef<HTMLElement>(null);

  // After navigation, move the keyboard focus to the top of the new page.
  const { page, query } = route;
  const pageIdentity = [
    page,
    query.id,
    query.start,
    query.cluster,
    query.unit,
    query.account,
    query.group,
    query.user,
  ];
  useEffect(() => {
    if (location.hash) mainRef.current?.focus({ preventScroll: true });
  }, [...pageIdentity, query.name]);
  useScrollRestoration(
    route,
    JSON.stringify([...pageIdentity, query.name, query.after, query.offset]),
  );

  // The Hosts tab shows the hosts of the jobs that the Overview has selected.
  const getKeptParameters = (tab: string) =>
    tab === "hosts" && page === ""
      ? [...PERIOD_PARAMETERS, ...FILTER_PARAMETERS]
      : PERIOD_PARAMETERS;

  return (
    <SiteContext.Provider value={site}>
      <Header site={site}>
        <nav aria-label="Pages">
          {Object.entries(TABS).map(([tab, title]) => (
            <a
              href={formatHref({ page: tab, query: pickParameters(query, getKeptParameters(tab)) })}
              aria-current={tab === (page === "job" ? "jobs" : page) ? "page" : undefined}
            >
              {title}
            </a>
          ))}
        </nav>
        <SearchForm />
      </Header>
      <main ref={mainRef} tabIndex={-1}>
        {error && <ErrorAlert message={error} />}
        {site && <Page route={route} site={site} />}
      </main>
      <Footer />
    </SiteContext.Provider>
  );
}

function SavedPage({ data }: { data: EmbeddedData }) {
  return (
    <>
      <Header />
      <main>
        {"stories" in data ? (
          data.stories.map((details) => <JobDetailsView details={details} />)
        ) : (
          <SavedReport {...data} />
        )}
      </main>
      <Footer />
    </>
  );
}

render(
  embeddedData ? <SavedPage data={embeddedData} /> : <Dashboard />,
  document.getElementById("app")!,
);
