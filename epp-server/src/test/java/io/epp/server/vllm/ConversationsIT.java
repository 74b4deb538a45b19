package io.epp.server.vllm;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** On two engines that have the render routes, follow-ups stay, and the precise index knows what is cached. */
@Order(2)
class ConversationsIT {
    private static final Conversations CONVERSATIONS = new Conversations();

    @AutoClose
    private static Picker precise;

    @AutoClose
    private static Picker approximate;

    @BeforeAll
    static void start() throws Exception {
        precise = Picker.of(Setup.RENDERING.engines(), Picker.Index.PRECISE);
        approximate = Picker.of(Setup.RENDERING.engines(), Picker.Index.APPROXIMATE);
        precise.awaitModels();
        approximate.awaitModels();
    }

    @AfterAll
    static void nothingWasAmiss() throws Exception {
        CONVERSATIONS.summarize("With the render routes");
        eventually(() -> assertThat(precise.findings("fail")).isEmpty());
        for (String trouble : List.of("decode_errors", "unknown_events", "unknown_fields")) {
            assertThat(precise.events(trouble)).as(trouble).isZero();
        }
    }

    @ParameterizedTest
    @EnumSource
    void throughEnvoy(Conversation kind) throws Exception {
        CONVERSATIONS.assertFollowUpsStayAsPredicted(precise, Picker.Way.ENVOY, kind);
    }

    @ParameterizedTest
    @EnumSource(names = {"CHAT_WITH_DOCUMENTS", "COMPLETIONS", "RESPONSES", "MESSAGES_WITH_BILLING_HEADER"})
    void throughTheFront(Conversation kind) throws Exception {
        CONVERSATIONS.assertFollowUpsStayAsPredicted(precise, Picker.Way.FRONT, kind);
    }

    @ParameterizedTest
    @EnumSource(names = {"COMPLETIONS", "RESPONSES", "MESSAGES_WITH_BILLING_HEADER", "CHAT_UNDER_BOTH_NAMES"})
    void withoutKvEvents(Conversation kind) throws Exception {
        CONVERSATIONS.assertFollowUpsStay(approximate, Picker.Way.ENVOY, kind);
    }
}
