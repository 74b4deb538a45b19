// Polls the debug routes, draws the page from their latest answers, and wires up the controls.

const POLL_MILLIS = 2000;
const TIMEOUT_MILLIS = 10000;

let token = '';
let paused = false;
/** The last answers that came whole, with their time and the pool that was asked for. */
let latest = null;
/** Why the last poll failed, if it did. */
let problem = null;
/** Counts the refreshes, so that only the newest one is shown. */
let refreshes = 0;

async function get(route, pool, parameters = []) {
  const query = new URLSearchParams(pool ? [['pool', pool], ...parameters] : parameters);
  const answer = await fetch(`debug/${route}?${query}`,
    {headers: token ? {authorization: `Bearer ${token}`} : {}, signal: AbortSignal.timeout(TIMEOUT_MILLIS)});
  if (!answer.ok) {
    throw Object.assign(new Error((await answer.text()).trim()), {status: answer.status});
  }
  return answer.json();
}

function showProblem() {
  const needsToken = problem?.status === 401 || problem?.status === 403;
  if (!needsToken && byId('sign-in').contains(document.activeElement)) {
    byId('pause').focus();
  }
  byId('sign-in').hidden = !needsToken;
  byId('problem').hidden = !problem || (problem.status === 401 && !token && !latest);
  if (problem) {
    render('problem', latest ? `This page is not up to date. It shows the state at ${clockTime(latest.at)}. ` : '', problem.status
      ? `The picker answered ${problem.status}: ${problem.message}`
      : 'The picker does not answer. It has stopped, or the connection to it is lost.');
  }
}

function showSummary({picker, endpoints}) {
  render('summary', ...(problem ? [] : [
    counted(endpoints.length, 'rank'), ', ', counted(sum(endpoints.map(endpoint => endpoint.inFlight)), 'request'), ' in flight. ',
    `Up for ${age(picker.uptimeSeconds)}.`]));
}

function draw() {
  showProblem();
  render('pause', paused ? 'Resume' : 'Pause');
  byId('paused').hidden = !paused;
  render('paused', latest ? `Paused. The figures are from ${clockTime(latest.at)}.` : 'Paused.');
  if (!latest) {
    render('summary');
    return;
  }
  const view = {...latest, problem, isLive: !problem && !paused && !latest.isOld};
  byId('main').hidden = false;
  byId('main').classList.toggle('stale', problem !== null);
  [showSummary, showChecks, showPools, showLatency, showEndpoints, showDecisions].forEach(show => show(view));
}

async function refresh() {
  const own = ++refreshes;
  const pool = byId('pool').value;
  try {
    const [takeDecisions, ...answers] = await Promise.all([
      fetchDecisions(pool), get('picker'), get('pools'), get('latency', pool), get('checks', pool), get('endpoints', pool)]);
    if (own !== refreshes) {
      return;
    }
    latest = Object.assign({at: new Date(), pool}, ...answers);
    problem = null;
    rememberLoads(latest);
    takeDecisions();
  } catch (failure) {
    if (own !== refreshes) {
      return;
    }
    problem = failure;
  }
  draw();
}

/** It leaves the rest of the page alone, which may be paused. */
async function showAnotherList() {
  clearSelection();
  askForAnotherList();
  try {
    (await fetchDecisions(byId('pool').value))();
  } catch (failure) {
    problem = failure;
  }
  draw();
}

async function poll() {
  try {
    if (!paused && !document.hidden) {
      await refresh();
    }
  } finally {
    setTimeout(poll, POLL_MILLIS);
  }
}

/** After a pause or a time in the background, the figures count as old until the next answer has come. */
function catchUp() {
  latest &&= {...latest, isOld: true};
  draw();
  refresh();
}

function turnTo(page) {
  clearSelection();
  endpointPage = page;
  draw();
}

byId('find').oninput = byId('order').onchange = () => turnTo(0);
byId('previous').onclick = () => turnTo(endpointPage - 1);
byId('next').onclick = () => turnTo(endpointPage + 1);
byId('all-pools').onclick = () => {
  showsAllPools = !showsAllPools;
  turnTo(endpointPage);
};
byId('pool').onchange = () => {
  turnTo(0);
  askForAnotherList();
  refresh();
};
byId('request-id').oninput = showAnotherList;
byId('newest').onclick = () => {
  byId('decisions').querySelectorAll('[open]').forEach(opened => opened.removeAttribute('open'));
  showAnotherList();
};
byId('decisions').onclick = event => {
  if (event.target.id === 'clear-search') {
    byId('request-id').value = '';
    byId('request-id').focus();
    showAnotherList();
  }
};
['toggle', 'focusin', 'focusout'].forEach(type => byId('decisions').addEventListener(type, showWhetherHeld, {capture: true}));
byId('pause').onclick = () => {
  paused = !paused;
  if (paused) {
    // An answer that is on its way must not change the page any more.
    refreshes++;
    draw();
  } else {
    catchUp();
  }
};
byId('sign-in').onsubmit = event => {
  event.preventDefault();
  token = byId('token').value.trim();
  refresh();
};
document.onvisibilitychange = () => {
  if (!paused && !document.hidden) {
    catchUp();
  }
};
document.onselectionchange = () => {
  if (getSelection().isCollapsed && document.querySelector('[data-outdated]')) {
    draw();
  }
};
poll();
