// The table of ranks. The picker counts the last minute itself, so only the lines of load are remembered here.

const PAGE_ROWS = 50;
const HISTORY_SECONDS = 60;
/** A longer time between two samples leaves a gap in the line. */
const GAP_SECONDS = 6;

let loadHistories = new Map();
let endpointPage = 0;

const endpointKey = endpoint => `${inPool(endpoint)}${endpoint.namespace}/${endpoint.name} ${endpoint.address}`;
const freshValue = signal => signal.state === 'fresh' ? signal.value : NaN;

/** The samples are timed by the picker's uptime, so those of an earlier process are dropped. */
function rememberLoads({endpoints, picker}) {
  const {startedAt, uptimeSeconds: at} = picker;
  const isRecent = sample => sample.startedAt === startedAt && sample.at < at && at - sample.at <= HISTORY_SECONDS;
  loadHistories = new Map(endpoints.map(endpoint => [endpointKey(endpoint),
    [...(loadHistories.get(endpointKey(endpoint)) ?? []).filter(isRecent), {startedAt, at, inFlight: endpoint.inFlight}]]));
}

function loadCell(samples, top) {
  const last = samples.at(-1);
  const line = samples.map(({at, inFlight}, i) => {
    const point = `${89 - 88 * (last.at - at) / HISTORY_SECONDS},${15 - 14 * inFlight / top}`;
    return i > 0 && at - samples[i - 1].at <= GAP_SECONDS ? `L${point}` : `M${point}h0`;
  });
  return cell('', element('span', 'figure', number(last.inFlight)),
    chart(shape('rect', {class: 'track', y: 15, width: 90, height: 1}), shape('path', {d: line.join('')})));
}

/** The pod and the address are left out where the name already has them. */
function endpointHeading(endpoint) {
  const {name, pod, address, role} = endpoint;
  const more = [!name.startsWith(pod) && !address.includes(pod) && pod, address !== name && address, role].filter(Boolean);
  return [element('span', 'name', inPool(endpoint), name), ' ', note(more.join(', '))];
}

function endpointState({health, healthDetail, signals}) {
  if (health !== 'ok') {
    const cause = health === 'failing' ? `: ${healthDetail}` : '';
    return cell(health === 'failing' || health === 'asleep' ? 'wide fail' : 'warn', health + cause);
  }
  const weak = Object.entries(signals).filter(([, signal]) => signal.state !== 'fresh');
  if (weak.length) {
    return cell('warn', `${weak.length === Object.keys(signals).length ? 'metrics' : weak[0][0]} ${weak[0][1].state}`);
  }
  return cell('pass', 'ok');
}

/** Gives each pool's requests in all, and those of its busiest rank. */
function requestsByPool(endpoints, trafficOf) {
  const pools = new Map();
  for (const endpoint of endpoints) {
    const {total, largest} = pools.get(endpoint.pool) ?? {total: 0, largest: 0};
    const {requests} = trafficOf(endpoint);
    pools.set(endpoint.pool, {total: total + requests, largest: Math.max(largest, requests)});
  }
  return pools;
}

function endpointTable(shown, all, trafficOf) {
  const pools = requestsByPool(all, trafficOf);
  const topLoad = Math.max(1, most([...loadHistories.values()].flat().map(sample => sample.inFlight)));
  return table(['Rank', 'State', 'In flight', 'Waiting', 'KV usage', 'Traffic share', 'Cache hits', 'Prefill tokens/s', 'Token gap'],
    shown.map(endpoint => {
      const {requests, promptTokens, cachedTokens} = trafficOf(endpoint);
      const {total, largest} = pools.get(endpoint.pool);
      return row(endpointKey(endpoint), endpointHeading(endpoint),
        endpointState(endpoint),
        loadCell(loadHistories.get(endpointKey(endpoint)), topLoad),
        figureCell(freshValue(endpoint.signals.waiting), number),
        barCell(freshValue(endpoint.signals.kv_usage)),
        total ? barCell(requests / total, largest / total) : cell('note', 'no traffic'),
        barCell(cachedTokens / promptTokens),
        figureCell(endpoint.prefillTokensPerSecond, speed => number(speed, 0)),
        figureCell(endpoint.tokenGapSeconds, duration));
    }));
}

function showEndpoints(view) {
  const {endpoints} = view;
  const search = byId('find').value.trim();
  const byLoad = byId('order').value === 'load';
  const listed = endpoints
    .filter(endpoint => `${endpoint.pod} ${endpointKey(endpoint)} ${endpoint.role ?? ''}`.toLowerCase().includes(search.toLowerCase()))
    .sort((a, b) => (byLoad ? b.inFlight - a.inFlight : 0) || byName(inPool(a), inPool(b)) || byName(a.pod, b.pod) || byName(a.name, b.name));
  const lastPage = Math.max(0, Math.ceil(listed.length / PAGE_ROWS) - 1);
  endpointPage = Math.max(0, Math.min(endpointPage, lastPage));
  const first = endpointPage * PAGE_ROWS;
  const shown = listed.slice(first, first + PAGE_ROWS);
  const isRecent = endpoints.some(({lastMinute}) => lastMinute.requests || lastMinute.promptTokens);

  render('endpoints', shown.length
    ? endpointTable(shown, endpoints, endpoint => isRecent ? endpoint.lastMinute : endpoint)
    : element('p', 'note', endpoints.length
      ? `No rank has “${search}” in its name, pod, address or role. Clear the search to see all ${number(endpoints.length)}.`
      : 'There are no ranks. The picker has found no engine that is ready.'));
  render('range', shown.length ? `${first + 1}–${first + shown.length} of ${listed.length}` : '0 of 0');
  byId('pager').hidden = endpoints.length <= PAGE_ROWS;
  byId('previous').ariaDisabled = endpointPage === 0;
  byId('next').ariaDisabled = endpointPage === lastPage;
  byId('window').hidden = !shown.length;
  render('window', isRecent
    ? `Traffic share and cache hits cover ${minuteOf(view)}.`
    : `No request came in ${minuteOf(view)}, so traffic share and cache hits count from when each rank joined.`);
}
