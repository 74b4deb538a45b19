package io.epp.server.kvevents;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.kvevents.zmq.AdvertisedPorts;
import io.epp.testing.Captures;
import java.util.Arrays;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class EventSourcesReplyTest {
    private static EventSourcesReply parse(String text) {
        return EventSourcesReply.parse(text.getBytes(UTF_8));
    }

    @Test
    void realEngineOfOneRank() {
        assertThat(parse(Captures.text("kv_event_sources.json")).of(Set.of()))
                .isEqualTo(new AdvertisedPorts("*", 21557, 21657));
    }

    @Test
    void realEngineOfTwoRanksSpeaksOnlyForAKnownOne() {
        EventSourcesReply reply = parse(Captures.text("kv_event_sources-dp2.json"));

        assertThat(reply.of(Set.of(1))).isEqualTo(new AdvertisedPorts("*", 21568, 21668));
        assertThat(reply.of(Set.of())).isNull();
        assertThat(reply.of(Set.of(0, 1))).isNull();
    }

    @Test
    void endpointsWithoutATcpPortHaveNone() {
        assertThat(parse("{\"0\":{\"endpoint\":\"ipc:///kv\",\"replay_endpoint\":\"tcp://*:70000\"}}")
                        .of(Set.of(0)))
                .isEqualTo(new AdvertisedPorts("", 0, 0));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "[1]",
                "<html>",
                "{\"data\":[{\"id\":\"m\"}]}",
                "{\"0\":{\"endpoint\":5557}}",
                "{\"0\":{\"endpoint\":\"tcp://*:5557\",\"enable_kv_cache_events\":false}}",
                "{\"0\":{\"endpoint\":\"tcp://*:5557\",\"publisher\":\"null\"}}"
            })
    void otherRepliesNameNoPublisher(String text) {
        assertThat(parse(text)).isEqualTo(EventSourcesReply.NONE);
    }

    @Test
    void damagedRepliesNeverThrow() {
        var random = new Random(13);
        byte[] real = Captures.text("kv_event_sources-dp2.json").getBytes(UTF_8);
        for (int i = 0; i < 3000; i++) {
            byte[] body = Arrays.copyOf(real, real.length - random.nextInt(10) / 9 * random.nextInt(real.length));
            body[random.nextInt(body.length)] = (byte) random.nextInt();

            assertThat(EventSourcesReply.parse(body).byRank().values())
                    .allMatch(ports -> ports.eventPort() <= 65_535 && ports.replayPort() <= 65_535);
        }
    }
}
