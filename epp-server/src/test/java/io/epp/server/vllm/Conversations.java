package io.epp.server.vllm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertAll;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import tools.jackson.databind.node.ObjectNode;

/** Holds conversations through a picker, checks where their turns went, and keeps the totals for the summary. */
final class Conversations {
    /**
     * The number is odd, so a picker that merely alternated between two engines would move every follow-up.
     */
    private static final int AT_ONCE = 3;

    /** The words that each turn adds. The picker tokenizes a follow-up again only if it adds many. */
    private static final List<Integer> NEW_WORDS = List.of(300, 40, 40, 280, 40, 70);

    private final Map<Picker.Way, Integer> sent = new TreeMap<>();
    private int answered;
    private int followUps;
    private int stayed;
    private int predictions;
    private int largestError;

    /** Also asserts that every turn's cached tokens were predicted. */
    void assertFollowUpsStayAsPredicted(Picker picker, Picker.Way way, Conversation kind) throws Exception {
        List<List<Picker.Turn>> conversations = hold(picker, way, kind);
        List<Picker.Turn> turns = conversations.stream().flatMap(List::stream).toList();
        for (Picker.Turn turn : turns) {
            predictions++;
            largestError = Math.max(
                    largestError,
                    Math.abs(turn.predictedTokens() - turn.answer().cachedTokens()));
        }
        assertAll(
                kind + " through " + way,
                () -> assertStayed(conversations),
                () -> assertAll(turns.stream().map(turn -> turn::assertPredictedWithinABlock)));
    }

    void assertFollowUpsStay(Picker picker, Picker.Way way, Conversation kind) throws Exception {
        List<List<Picker.Turn>> conversations = hold(picker, way, kind);
        assertAll(kind + " through " + way, () -> assertStayed(conversations));
    }

    void summarize(String title) throws IOException {
        int failed = sent.values().stream().mapToInt(count -> count).sum() - answered;
        Results.summarize(
                "%s: %d turns through Envoy and %d through the front, %d failed; %d of %d follow-ups stayed; %d predictions were off by at most %d tokens",
                title,
                sent.getOrDefault(Picker.Way.ENVOY, 0),
                sent.getOrDefault(Picker.Way.FRONT, 0),
                failed,
                stayed,
                followUps,
                predictions,
                largestError);
    }

    /** The conversations take turns, and every second request is streamed. */
    private List<List<Picker.Turn>> hold(Picker picker, Picker.Way way, Conversation kind) throws Exception {
        record History(String topic, List<String> texts, List<Picker.Turn> turns) {}
        List<History> histories = Stream.generate(
                        () -> new History(Words.next(40), new ArrayList<>(), new ArrayList<>()))
                .limit(AT_ONCE)
                .toList();
        boolean streamed = false;
        for (int words : NEW_WORDS) {
            for (History history : histories) {
                history.texts.add(Words.next(words));
                ObjectNode body = kind.request(history.topic, history.texts);
                sent.merge(way, 1, Integer::sum);
                history.turns.add(picker.send(picker.client(way), kind.api, streamed ? kind.api.streamed(body) : body));
                answered++;
                history.texts.add(Words.next(8));
                streamed = !streamed;
            }
        }
        return histories.stream().map(History::turns).toList();
    }

    /** The engine is the judge: it must find the turn before in its cache. */
    private void assertStayed(List<List<Picker.Turn>> conversations) {
        List<String> strays = new ArrayList<>();
        for (List<Picker.Turn> turns : conversations) {
            for (int i = 1; i < turns.size(); i++) {
                Picker.Turn before = turns.get(i - 1);
                Picker.Turn turn = turns.get(i);
                int cached = turn.answer().cachedTokens();
                followUps++;
                if (turn.endpoint().equals(before.endpoint())
                        && cached >= before.answer().promptTokens() - Setup.BLOCK_TOKENS) {
                    stayed++;
                } else {
                    strays.add("follow-up %d went from %s to %s, and found %d of %d tokens"
                            .formatted(
                                    i,
                                    before.endpoint(),
                                    turn.endpoint(),
                                    cached,
                                    before.answer().promptTokens()));
                }
            }
        }
        assertThat(strays).isEmpty();
        assertThat(conversations.stream().map(turns -> turns.get(0).endpoint()).distinct())
                .as("the endpoints on which conversations began")
                .hasSize(2);
    }
}
