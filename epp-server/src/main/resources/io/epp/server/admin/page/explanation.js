// What an opened decision says: the request, its times, and why each profile chose as it did.

const routeOf = ({prefill, winner}) => `${prefill ? `${prefill.name} → ` : ''}${winner?.name ?? 'refused'}`;

function requestSentence({time, model, priority, estimatedPromptTokens, rankIsGuessed, splitSkipped}) {
  return paragraph(
    `Scheduled on ${new Date(time).toLocaleString('en-GB')}${model ? ` for the model ${model}` : ''}, `
      + `with about ${counted(estimatedPromptTokens, 'prompt token')} and priority ${priority}.`,
    rankIsGuessed ? ' The engine chooses the rank for this kind of request, so the rank here is a guess.' : '',
    splitSkipped ? ` It was not split into prefill and decode (${splitSkipped.replaceAll('_', ' ')}).` : '');
}

function timeSentences({waitedSeconds, targets, predicted, outcome}) {
  const describe = (title, key) => {
    const times = Object.entries({predicted: predicted[key], actual: outcome.actual?.[key], target: targets[key]})
      .filter(([, seconds]) => known(seconds));
    return times.length ? `${title}: ${times.map(([name, seconds]) => `${name} ${duration(seconds)}`).join(', ')}. ` : '';
  };
  return paragraph(waitedSeconds >= 0.001 ? `It waited ${duration(waitedSeconds)} before the pick. ` : '',
    describe('First token', 'ttftSeconds'), describe('Each later token', 'tpotSeconds'));
}

function leftOutSentence({name, reason, dropped, droppedCount}) {
  const more = droppedCount > dropped.length ? ` and ${number(droppedCount - dropped.length)} more` : '';
  const names = dropped.map(endpoint => endpoint.name).join(', ') + more;
  return paragraph(reason ? `Left out ${names}${droppedCount > 1 ? ', each' : ''} because ${reason}.` : `Left out by ${name}: ${names}.`);
}

function choiceSentence({tie, candidates: [picked, ...others]}) {
  if (tie) {
    return paragraph(`${number(tie.count)} ranks tied, and ${tie.brokenBy} chose ${picked.name}${tie.rule ? ` because ${tie.rule}` : ''}.`);
  }
  return others.some(other => other.total > picked.total) ? paragraph('This profile’s picker does not always take the highest total.') : '';
}

/** Gives enough decimals that a close win does not look like a tie. */
function decimalsFor({tie, candidates}) {
  const beaten = candidates.slice(tie?.count ?? 1);
  return [3, 6, 9].find(digits => beaten.every(other => number(other.total, digits) !== number(candidates[0].total, digits))) ?? 3;
}

function candidateTable(profile) {
  const digits = decimalsFor(profile);
  const scoreCell = ({score, input}) => cell('wide', number(score, digits), ' ',
    note(Object.entries(input).map(([name, value]) => `${name} ${number(value)}`).join(', ')));
  return table(['Candidate', 'Total', ...profile.candidates[0].scores.map(part => `${part.scorer} × ${number(part.weight)}`)],
    profile.candidates.map((candidate, position) => Object.assign(
      row(position, [nameAndAddress(candidate), candidate.picked ? ', picked' : ''],
        cell('wide', number(candidate.total, digits)), ...candidate.scores.map(scoreCell)),
      {className: candidate.picked ? 'picked' : ''})));
}

function profileParts(profile) {
  return [
    paragraph(element('strong', '', `Profile ${profile.name}`), ` scored ${number(profile.candidateCount)} of ${counted(profile.eligible, 'rank')}.`,
      profile.candidates.length < profile.candidateCount ? ` The table has the pick and the ${profile.candidates.length - 1} best others.` : ''),
    ...profile.filters.filter(filter => filter.droppedCount > 0).map(leftOutSentence),
    ...(profile.candidates.length ? [choiceSentence(profile), candidateTable(profile)] : [])];
}

function explanationOf(decision) {
  return element('div', '',
    requestSentence(decision),
    timeSentences(decision),
    ...decision.earlierAttempts.map(attempt => paragraph(`An earlier attempt went to ${routeOf(attempt)}, but ${attempt.error}.`)),
    ...decision.profiles.flatMap(profileParts));
}
