// The list of decisions. While the user reads it, it takes no new rows, but the rows that it has still get their outcomes.

const SHOWN_DECISIONS = 25;

let decisionList = {decisions: [], search: ''};
/** Counts the user's requests for another list, so that a late answer to an earlier one is ignored. */
let listsAsked = 0;
let listsAnswered = 0;

/** A picker that has restarted uses the same ids again, but not the same times. */
const decisionKey = decision => `${inPool(decision)}${decision.id} ${decision.time}`;
const isRunning = decision => !decision.outcome.ended && !decision.isLost;

function isReadingDecisions() {
  const list = byId('decisions');
  return decisionList.decisions.length > 0 && (list.contains(document.activeElement) || list.querySelector('[open]') !== null || isSelected(list));
}

function askForAnotherList() {
  listsAsked++;
}

/** Fetches the newest decisions, or news of those being read. Gives a function that takes the answer in. */
async function fetchDecisions(pool) {
  const asked = listsAsked;
  const search = byId('request-id').value.trim();
  const keepsList = () => listsAnswered === asked && isReadingDecisions();
  const awaited = keepsList() ? decisionList.decisions.filter(isRunning) : null;
  if (awaited?.length === 0) {
    return () => {};
  }
  const answer = await get('decisions', pool, awaited
    // Each pool of a fleet may have a decision with the same id, so the usual limit could cut off the right one.
    ? [['limit', Number.MAX_SAFE_INTEGER], ...awaited.map(decision => ['id', decision.id])]
    : [['limit', SHOWN_DECISIONS], ['search', search]]);
  const decisions = answer.decisions.map(decision => ({...decision, seenAt: new Date()}));
  return () => {
    if (asked !== listsAsked) {
      return;
    }
    if (awaited || keepsList()) {
      const news = new Map(decisions.map(decision => [decisionKey(decision), decision]));
      decisionList.decisions = decisionList.decisions.map(decision =>
        news.get(decisionKey(decision)) ?? (awaited?.includes(decision) ? {...decision, isLost: true} : decision));
    } else {
      decisionList = {decisions, search};
      listsAnswered = asked;
    }
  };
}

function outcomeOf({outcome, estimatedPromptTokens, isLost, seenAt}, {isLive}) {
  if (isLost) {
    return element('span', 'warn', 'outcome unknown: the picker no longer has this decision');
  }
  if (!outcome.ended) {
    return note(isLive ? 'in flight' : `was in flight at ${clockTime(seenAt)}`);
  }
  if (outcome.error) {
    return element('span', 'fail', `${outcome.status || ''} ${outcome.error}`);
  }
  const actual = known(outcome.actualCachedTokens) && outcome.promptTokens ? percent(outcome.actualCachedTokens / outcome.promptTokens) : 'unknown';
  const cache = estimatedPromptTokens ? `; cached: predicted ${percent(outcome.predictedCachedTokens / estimatedPromptTokens)}, actual ${actual}` : '';
  return element('span', outcome.status >= 400 ? 'fail' : '', `${outcome.status} in ${duration(outcome.seconds)}${cache}`);
}

function noDecisions({picker, pools, pool}) {
  if (!decisionList.search) {
    return [element('p', 'note', `${pool ? `The pool ${pool}` : 'This picker'} has had no request yet.`)];
  }
  return [
    element('p', 'note', `No decision${pool ? ` of the pool ${pool}` : ''} has “${decisionList.search}” in its request id, model or rank. `
      + `This picker keeps only its last ${counted(picker.decisionsKept, 'decision')}${pools.length ? ' for each pool' : ''}, and none from before it started. `
      + 'The request may also have gone to another replica, or the gateway may have replaced its x-request-id.'),
    Object.assign(element('button', '', 'Clear the search'), {id: 'clear-search', type: 'button'})];
}

function showWhetherHeld() {
  byId('held').classList.toggle('shown', isReadingDecisions());
}

function showDecisions(view) {
  render('decisions', ...(!decisionList.decisions.length ? noDecisions(view) : decisionList.decisions.map(decision =>
    keyed(decisionKey(decision), element('details', '',
      element('summary', '',
        note(clockTime(new Date(decision.time))),
        element('span', '', decision.requestId),
        element('span', '', inPool(decision), decision.model),
        element('span', '', routeOf(decision)),
        outcomeOf(decision, view)),
      explanationOf(decision))))));
  showWhetherHeld();
}
