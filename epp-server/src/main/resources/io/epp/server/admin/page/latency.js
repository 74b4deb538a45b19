// A pool's two latencies against their targets.

/** With more misses than this share, the 95th percentile is over its target. */
const TOLERATED_MISSES = 0.05;

const missesTarget = time => time.missed > TOLERATED_MISSES * time.withTarget;
const shareWithinTarget = time => (time.withTarget - time.missed) / time.withTarget;
const verdictOn = time => !time.withTarget ? '' : missesTarget(time) ? 'fail' : 'pass';

/** Requests may set their own targets, so a pool can have a range of them. */
function targetOf({lowestTargetSeconds: lowest, highestTargetSeconds: highest}) {
  if (!known(lowest)) {
    return 'none';
  }
  return lowest === highest ? duration(lowest) : `${duration(lowest)} to ${duration(highest)}`;
}

/** One time in one cell, for the table of pools. */
function latencyCell(time) {
  if (!time) {
    return cell('wide note', 'unknown');
  }
  const target = known(time.lowestTargetSeconds) ? `target ${targetOf(time)}` : 'no target';
  return cell(`wide ${time.answers ? verdictOn(time) : 'note'}`, time.answers ? `p95 ${duration(time.p95Seconds)}` : 'no answers', ' ',
    note(target, time.withTarget ? `, met by ${percent(shareWithinTarget(time))}` : ''));
}

function latencyRow(title, time) {
  const percentile = seconds => time.answers ? cell('', duration(seconds)) : cell('note', '–');
  return row(title, [title],
    cell('', number(time.answers)),
    percentile(time.p50Seconds),
    percentile(time.p95Seconds),
    cell(known(time.lowestTargetSeconds) ? '' : 'note', targetOf(time)),
    time.withTarget ? barCell(shareWithinTarget(time), 1, verdictOn(time)) : cell('note', '–'),
    time.withTarget ? cell(verdictOn(time), `${number(time.missed)} of ${number(time.withTarget)}`) : cell('note', '–'));
}

function targetsNote(times) {
  if (!times.some(time => known(time.lowestTargetSeconds))) {
    return element('p', 'note', 'No target is set. Set them with --slo-ttft and --slo-tpot, or in each request’s headers.');
  }
  return times.some(time => time.withTarget && time.withTarget < time.answers)
    ? element('p', 'note', 'Only some requests had a target. The median and p95 include the others too.')
    : '';
}

/** Shows the only pool, or the chosen one. The table of pools has the others. */
function showLatency(view) {
  const shown = view.latency.find(item => (item.pool ?? '') === view.pool);
  render('latency-title', `Latency in ${minuteOf(view)}`);
  byId('one-pool').hidden = !shown;
  if (shown) {
    render('latency',
      table(['Time', 'Answers', 'Median', 'p95', 'Target', 'Within target', 'Missed'],
        [latencyRow('To the first token (TTFT)', shown.ttft), latencyRow('For each later token (TPOT)', shown.tpot)]),
      targetsNote([shown.ttft, shown.tpot]));
  }
}
