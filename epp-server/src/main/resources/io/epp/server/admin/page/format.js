// Turns numbers and names into text. The server writes a number that it does not know as null.

const known = value => Number.isFinite(value);
const sum = values => values.reduce((total, value) => total + value, 0);
const most = values => values.reduce((highest, value) => Math.max(highest, value), 0);
const byName = new Intl.Collator('en', {numeric: true}).compare;

const number = (value, digits = 3) => known(value) ? value.toLocaleString('en', {maximumFractionDigits: digits}) : 'unknown';
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
const clockTime = date => date.toLocaleTimeString('en-GB');
const inPool = item => item.pool ? `${item.pool}: ` : '';

/** Names the minute that the figures cover, which is no longer the last one once the page has stopped updating. */
const minuteOf = ({isLive, at}) => isLive ? 'the last minute' : `the minute before ${clockTime(at)}`;

/** An endpoint that was given by its address has that as its name too. */
const nameAndAddress = ({name, address}) => name === address ? name : `${name} (${address})`;

/** Only none reads 0%, and only all reads 100%. */
function percent(share) {
  if (share > 0 && share < 0.01) {
    return `${Math.max(0.01, 100 * share).toFixed(2)}%`;
  }
  return share > 0.99 && share < 1 ? `${Math.min(99.9, 100 * share).toFixed(1)}%` : `${Math.round(100 * share)}%`;
}

function duration(seconds) {
  if (!known(seconds)) {
    return 'unknown';
  }
  const rounded = Number(seconds.toPrecision(3));
  return rounded < 1 ? `${number(1000 * rounded)}\u00a0ms` : `${number(rounded)}\u00a0s`;
}

function age(seconds) {
  const [size, unit] = [[86400, 'day'], [3600, 'hour'], [60, 'minute']].find(([size]) => seconds >= size) ?? [1, 'second'];
  return counted(Math.floor(seconds / size), unit);
}
