'use strict';
// Whatever comes from the server goes into the page through append, and so stays text.
const POLL_MILLIS = 2000;
const SAMPLES = 30;
const PAGE_ROWS = 50;
const SHOWN_CHECKS = 8;

const byId = id => document.getElementById(id);
const histories = new Map();
let endpoints = [];
let page = 0;
let token = '';
let paused = false;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...children);
  return made;
}

const chart = (...shapes) => shape('svg', {viewBox: '0 0 90 16', 'aria-hidden': 'true'}, ...shapes);
const known = value => Number.isFinite(value);
const number = value => known(value) ? value.toLocaleString('en', {maximumFractionDigits: 3}) : 'unknown';
const percent = share => `${(100 * share).toFixed(share > 0 && share < 0.01 ? 2 : 0)}%`;
const millis = seconds => known(seconds) ? `${number(Number((1000 * seconds).toPrecision(3)))} ms` : 'unknown';
const inPool = item => item.pool ? `${item.pool}: ` : '';
const keyOf = endpoint => `${inPool(endpoint)}${endpoint.namespace}/${endpoint.name} ${endpoint.address}`;
const fresh = signal => signal.state === 'fresh' ? signal.value : NaN;
const sum = values => values.reduce((total, value) => total + value, 0);
const most = values => values.reduce((highest, value) => Math.max(highest, value), 0);

const figure = (value, format) => element('td', known(value) ? '' : 'unknown', format(value));

function bar(share, full) {
  if (!known(share)) {
    return element('td', 'unknown', 'unknown');
  }
  return element('td', '', element('span', 'figure', percent(share)), chart(
    shape('rect', {class: 'track', y: 4, width: 90, height: 8}),
    shape('rect', {class: 'filled', y: 4, width: 90 * Math.min(1, share / full), height: 8})));
}

function sparkline(values, top) {
  const points = values.map((value, i) => `${90 - 3 * (values.length - 1 - i)},${15 - 14 * value / top}`);
  return element('td', '', element('span', 'figure', number(values.at(-1))), chart(
    shape('rect', {class: 'track', y: 15, width: 90, height: 1}), shape('polyline', {points: points.join(' ')})));
}

function showPools(pools) {
  const choice = byId('pool');
  const names = pools.map(pool => pool.name).sort();
  byId('fleet').hidden = !pools.length;
  if (['', ...names].join() !== [...choice.options].map(option => option.value).join() || !choice.length) {
    const chosen = choice.value;
    choice.replaceChildren(new Option('all pools', ''), ...names.map(name => new Option(name, name, false, name === chosen)));
  }
  byId('pools').replaceChildren(...pools.map(pool => element('tr', '',
    element('td', '', pool.name),
    element('td', 'note', pool.port ?? 'none'),
    element('td', '', number(pool.endpoints)),
    element('td', '', number(pool.inFlight)),
    element('td', pool.problem || pool.failures ? 'fail' : 'pass', pool.problem || (pool.failures ? `failing checks: ${pool.failures}` : pool.state)))));
}

function showChecks(checks) {
  const troubles = checks.filter(check => check.status === 'fail' || check.status === 'warn');
  const groups = new Map();
  for (const check of troubles) {
    const key = `${check.status} ${check.check} ${check.mend}`;
    groups.set(key, {first: groups.get(key)?.first ?? check, count: (groups.get(key)?.count ?? 0) + 1});
  }
  const items = [...groups.values()].slice(0, SHOWN_CHECKS).map(({first, count}) => element('li', first.status,
    element('strong', '', `${first.status.toUpperCase()} ${first.check} `),
    element('span', '', inPool(first), first.endpoint ? `${first.endpoint.name} (${first.endpoint.address}): ` : '', first.detail,
      count > 1 ? ` (and ${count - 1} more)` : ''),
    element('div', '', `Fix: ${first.mend}`)));
  if (groups.size > SHOWN_CHECKS) {
    items.push(element('li', 'warn', 'The rest are in /debug/checks.'));
  }
  byId('checks').replaceChildren(...(items.length ? items : [element('li', 'pass', 'No check is failing.')]));
}

function remember(current) {
  endpoints = current;
  const present = new Set(current.map(keyOf));
  [...histories.keys()].filter(key => !present.has(key)).forEach(key => histories.delete(key));
  for (const endpoint of current) {
    const {inFlight, requests, promptTokens, cachedTokens} = endpoint;
    const earlier = (histories.get(keyOf(endpoint)) ?? []).filter(sample => sample.requests <= requests);
    histories.set(keyOf(endpoint), [...earlier.slice(1 - SAMPLES), {inFlight, requests, promptTokens, cachedTokens}]);
  }
}

function stateOf(endpoint) {
  const weak = Object.entries(endpoint.signals).filter(([, signal]) => signal.state !== 'fresh');
  if (endpoint.health !== 'ok') {
    const isBroken = endpoint.health === 'failing' || endpoint.health === 'asleep';
    const cause = endpoint.health === 'failing' ? `: ${endpoint.healthDetail}` : '';
    return element('td', isBroken ? 'fail' : 'warn', endpoint.health + cause);
  }
  if (weak.length) {
    return element('td', 'warn', `${weak.length === 3 ? 'metrics' : weak[0][0]} ${weak[0][1].state}`);
  }
  return element('td', 'pass', endpoint.role ? `ok, ${endpoint.role}` : 'ok');
}

function showEndpoints() {
  const growth = (endpoint, field) => endpoint[field] - histories.get(keyOf(endpoint))[0][field];
  const isRecent = endpoints.some(endpoint => growth(endpoint, 'requests') > 0);
  const count = (endpoint, field) => isRecent ? growth(endpoint, field) : endpoint[field];
  const requests = endpoints.map(endpoint => count(endpoint, 'requests'));
  const [total, largest] = [sum(requests), most(requests)];
  const topLoad = Math.max(1, most([...histories.values()].flat().map(sample => sample.inFlight)));
  const wanted = byId('find').value.toLowerCase();
  const names = new Intl.Collator('en', {numeric: true});
  const byLoad = byId('order').value === 'load';
  const listed = endpoints
    .filter(endpoint => `${endpoint.pod} ${keyOf(endpoint)} ${endpoint.role ?? ''}`.toLowerCase().includes(wanted))
    .sort((a, b) => (byLoad ? b.inFlight - a.inFlight : 0) || names.compare(inPool(a), inPool(b))
      || names.compare(a.pod, b.pod) || names.compare(a.name, b.name));
  const lastPage = Math.max(0, Math.ceil(listed.length / PAGE_ROWS) - 1);
  page = Math.max(0, Math.min(page, lastPage));
  const rows = listed.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS);

  byId('endpoints').replaceChildren(...rows.map((endpoint, i) => element('tr', '',
    element('td', rows[i - 1]?.pod === endpoint.pod ? 'note' : '', inPool(endpoint), endpoint.pod),
    element('td', '', endpoint.name),
    element('td', 'note', endpoint.address),
    stateOf(endpoint),
    sparkline(histories.get(keyOf(endpoint)).map(sample => sample.inFlight), topLoad),
    element('td', '', number(fresh(endpoint.signals.waiting))),
    bar(fresh(endpoint.signals.kv_usage), 1),
    bar(count(endpoint, 'requests') / total, largest / total),
    bar(count(endpoint, 'cachedTokens') / count(endpoint, 'promptTokens'), 1),
    figure(Math.round(endpoint.prefillTokensPerSecond), number),
    figure(endpoint.tokenGapSeconds, millis))));
  byId('range').textContent = rows.length ? `${page * PAGE_ROWS + 1}–${page * PAGE_ROWS + rows.length} of ${listed.length}` : 'none';
  byId('previous').ariaDisabled = page === 0;
  byId('next').ariaDisabled = page === lastPage;
  byId('window').textContent = `Share and hits are ${isRecent ? 'of the last minute, or since this page opened' : 'since each rank joined'}.`;
  byId('summary').textContent = `${number(endpoints.length)} ranks; requests in flight: ${number(sum(endpoints.map(endpoint => endpoint.inFlight)))}`;
}

function breakdownOf(profile) {
  const filters = profile.filters.filter(filter => filter.droppedCount > 0).map(filter =>
    ` ${filter.name} dropped ${filter.droppedCount}: ${filter.dropped.map(dropped => dropped.name).join(', ')}${filter.droppedCount > filter.dropped.length ? ', …' : '.'}`);
  const scorers = (profile.candidates[0]?.scores ?? []).map(part => `${part.scorer} × ${number(part.weight)}`);
  const scoreCell = part => element('td', '', number(part.score),
    element('span', 'note', Object.entries(part.input).map(([name, value]) => `${name} ${number(value)}`).join(', ')));
  return [
    element('p', '', `Profile ${profile.name}: ${profile.candidateCount} of ${profile.eligible} ranks were scored.`, ...filters),
    element('table', '',
      element('thead', '', element('tr', '', ...['Candidate', 'Total', ...scorers].map(title => element('th', '', title)))),
      element('tbody', '', ...profile.candidates.map(candidate => element('tr', candidate.picked ? 'picked' : '',
        element('td', '', `${candidate.name} (${candidate.address})${candidate.picked ? ', picked' : ''}`),
        element('td', '', number(candidate.total)),
        ...candidate.scores.map(scoreCell)))))];
}

function outcomeOf({outcome, estimatedPromptTokens}) {
  if (!outcome.ended || outcome.error) {
    return element('span', outcome.error ? 'fail' : 'note', outcome.error ? `${outcome.status || ''} ${outcome.error}` : 'in flight');
  }
  const actual = known(outcome.actualCachedTokens) && outcome.promptTokens ? percent(outcome.actualCachedTokens / outcome.promptTokens) : 'unknown';
  const cache = estimatedPromptTokens ? `; cached: predicted ${percent(outcome.predictedCachedTokens / estimatedPromptTokens)}, actual ${actual}` : '';
  return element('span', outcome.status >= 400 ? 'fail' : '', `${outcome.status} in ${outcome.seconds.toFixed(2)} s${cache}`);
}

function timesOf({waitedSeconds, targets, predicted, outcome}) {
  const describe = (title, key) => !known(predicted[key]) ? '' : `${title}: predicted ${millis(predicted[key])}, actual ${millis(outcome.actual?.[key])}${
    known(targets[key]) ? `, target ${millis(targets[key])}` : ''}. `;
  return element('p', '', waitedSeconds >= 0.001 ? `It waited ${millis(waitedSeconds)} before the pick. ` : '',
    describe('First token', 'ttftSeconds'), describe('Each later token', 'tpotSeconds'));
}

function showDecisions(decisions, evenIfInUse) {
  const list = byId('decisions');
  const inUse = !evenIfInUse && (list.contains(document.activeElement) || list.querySelector('[open]') !== null);
  byId('held').hidden = !inUse;
  if (inUse) {
    return;
  }
  list.replaceChildren(...decisions.map(decision => element('details', '',
    element('summary', '',
      element('span', 'note', new Date(decision.time).toLocaleTimeString('en-GB')),
      element('span', '', decision.requestId),
      element('span', '', inPool(decision), decision.model),
      element('span', '', decision.prefill ? `${decision.prefill.name} → ` : '', decision.winner?.name ?? 'refused'),
      outcomeOf(decision)),
    element('div', '',
      element('p', '', `Request ${decision.requestId}: about ${number(decision.estimatedPromptTokens)} prompt tokens, priority ${decision.priority}.`),
      timesOf(decision),
      ...decision.profiles.flatMap(breakdownOf)))));
  if (!decisions.length) {
    list.append(element('p', 'note', 'None.'));
  }
}

async function get(path) {
  const answer = await fetch(path, {headers: token ? {authorization: `Bearer ${token}`} : {}, signal: AbortSignal.timeout(15000)});
  if (!answer.ok) {
    throw Object.assign(new Error(await answer.text()), {status: answer.status});
  }
  return answer.json();
}

async function refresh(decisionsWereAskedFor) {
  const id = byId('request-id').value.trim();
  const only = byId('pool').value ? `pool=${encodeURIComponent(byId('pool').value)}` : '';
  try {
    const [fleet, checks, pool, recent] = await Promise.all([
      get('debug/pools'), get(`debug/checks?${only}`), get(`debug/endpoints?${only}`),
      get(`debug/decisions?${only}&limit=25${id ? `&requestId=${encodeURIComponent(id)}` : ''}`)]);
    showPools(fleet.pools);
    showChecks(checks.checks);
    remember(pool.endpoints);
    showEndpoints();
    showDecisions(recent.decisions, decisionsWereAskedFor);
    byId('main').hidden = false;
    byId('problem').hidden = byId('sign-in').hidden = true;
  } catch (failure) {
    byId('sign-in').hidden = failure.status !== 401 && failure.status !== 403;
    byId('problem').hidden = failure.status === 401 && !token;
    byId('problem').textContent = `This page is not up to date: ${failure.message}`;
    byId('summary').textContent = '';
  }
}

async function poll() {
  if (!paused && !document.hidden) {
    await refresh(false);
  }
  setTimeout(poll, POLL_MILLIS);
}

function turnTo(wanted) {
  page = wanted;
  showEndpoints();
}

byId('find').oninput = byId('order').onchange = () => turnTo(0);
byId('previous').onclick = () => turnTo(page - 1);
byId('next').onclick = () => turnTo(page + 1);
byId('request-id').onchange = byId('pool').onchange = () => refresh(true);
byId('pause').onclick = () => {
  paused = !paused;
  byId('pause').textContent = paused ? 'Resume' : 'Pause';
};
byId('sign-in').onsubmit = event => {
  event.preventDefault();
  token = byId('token').value.trim();
  refresh(true);
};
poll();
