// The pools of a picker that serves many, and the choice among them.

const SHOWN_POOLS = 10;

let showsAllPools = false;

function poolState(pool, {picker, problem}) {
  if (problem) {
    return cell('wide note', 'unknown');
  }
  if (pool.problem || pool.failures) {
    return cell('wide fail', pool.problem || counted(pool.failures, 'failing check'));
  }
  return picker.state === 'serving' ? cell('wide pass', pool.state) : cell('wide warn', picker.state.replace('_', ' '));
}

/** A chosen pool that has gone stays in the list, so that the page does not change its subject by itself. */
function showPoolChoice(pools) {
  const chosen = byId('pool').value;
  const names = new Set([...pools.map(pool => pool.name), chosen].filter(Boolean));
  const option = (value, text) => keyed(value, Object.assign(element('option', '', text), {value}));
  byId('pool-choice').hidden = !names.size;
  render('pool', option('', 'all pools'), ...[...names].sort(byName).map(name => option(name, name)));
  // A list that was empty selects whichever option is inserted first.
  if (byId('pool').value !== chosen) {
    byId('pool').value = chosen;
  }
}

function showPools(view) {
  const latencies = new Map(view.latency.map(item => [item.pool, item]));
  const isSlow = latency => Boolean(latency) && (missesTarget(latency.ttft) || missesTarget(latency.tpot));
  const urgency = pool => pool.problem || pool.failures ? 2 : Number(isSlow(latencies.get(pool.name)));
  const listed = view.pools
    .filter(pool => !view.pool || pool.name === view.pool)
    .sort((a, b) => urgency(b) - urgency(a) || byName(a.name, b.name));
  showPoolChoice(view.pools);
  byId('fleet').hidden = !listed.length;
  byId('all-pools').hidden = listed.length <= SHOWN_POOLS;
  render('all-pools', showsAllPools ? `Show only ${SHOWN_POOLS}` : `Show all ${listed.length}`);
  render('pools-window', `The times cover ${minuteOf(view)}. Broken and slow pools are listed first.`);
  render('pools', table(['Pool', 'State', 'Port', 'Ranks', 'In flight', 'First token', 'Later tokens'],
    listed.slice(0, showsAllPools ? Infinity : SHOWN_POOLS).map(pool => row(pool.name, [pool.name],
      poolState(pool, view),
      cell('note', pool.port ?? 'none'),
      cell('', number(pool.endpoints)),
      cell('', number(pool.inFlight)),
      latencyCell(latencies.get(pool.name)?.ttft),
      latencyCell(latencies.get(pool.name)?.tpot)))));
}
