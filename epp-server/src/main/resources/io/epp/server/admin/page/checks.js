// The checks, below whatever keeps the picker from serving. The line in green appears only when all is known to be well.

const SHOWN_CHECKS = 8;

const PICKER_STATES = {
  draining: ['Draining', 'The picker has been told to stop. It reports that it is not ready, and exits when its last request has ended.'],
  standby: ['Standby', 'This replica is not the leader, so it gets no traffic. Open the leader’s page to see requests.'],
  not_ready: ['Not ready', 'The picker has not loaded its pool, or --preflight strict is waiting for the checks to pass.'],
};

const notice = (key, className, title, ...text) =>
  keyed(key, element('li', `notice ${className}`, element('strong', '', title), ' ', ...text));

/** Findings that have the same fix become one item. */
function troublesIn(checks) {
  const groups = new Map();
  for (const check of checks.filter(({status}) => status === 'fail' || status === 'warn')) {
    const key = `${check.status} ${check.check} ${check.mend}`;
    groups.set(key, {first: groups.get(key)?.first ?? check, count: (groups.get(key)?.count ?? 0) + 1});
  }
  const items = [...groups]
    .sort(([, a], [, b]) => (b.first.status === 'fail') - (a.first.status === 'fail'))
    .slice(0, SHOWN_CHECKS)
    .map(([key, {first, count}]) => notice(key, first.status, `${first.status.toUpperCase()} ${first.check}`,
      element('span', '', inPool(first), first.endpoint ? `${nameAndAddress(first.endpoint)}: ` : '', first.detail,
        count > 1 ? ` (and ${count - 1} more)` : ''),
      element('div', '', `Fix: ${first.mend}`)));
  return groups.size > SHOWN_CHECKS ? [...items, notice('more', 'warn', 'More', note('The rest are in /debug/checks.'))] : items;
}

/** The reasons why a lack of failures would prove nothing, each as a title and a sentence. */
function doubtsAbout({picker, checks, pools, pool, at, problem}) {
  if (problem) {
    return [['Unknown', `The checks cannot be read now. Any that are listed here are from ${clockTime(at)}.`]];
  }
  const pending = new Set(checks.filter(check => check.status === 'pending').map(check => check.check));
  const isGone = pool && !pools.some(({name}) => name === pool);
  return [
    PICKER_STATES[picker.state],
    isGone && ['No such pool', `The picker no longer serves the pool ${pool}.`],
    picker.preflight === 'off' && ['Checks are off', 'With --preflight off, the pool and its engines are not checked. Only faults that traffic reveals appear here.'],
    picker.preflight !== 'off' && !isGone && !checks.length && ['Not checked', 'No check has run yet.'],
    pending.size && ['Waiting', `These checks have no answer yet: ${[...pending].join(', ')}.`],
  ].filter(Boolean);
}

function showChecks(view) {
  const items = [
    ...doubtsAbout(view).map(([title, text]) => notice(title, 'warn', `${title}.`, element('span', '', text))),
    ...troublesIn(view.checks)];
  const subject = view.pool ? `No check of the pool ${view.pool}` : 'No check';
  const allClear = view.isLive
    ? element('li', 'notice pass', `${subject} is failing.`)
    : element('li', 'notice note', `${subject} was failing at ${clockTime(view.at)}.`);
  render('checks', ...(items.length ? items : [allClear]));
}
