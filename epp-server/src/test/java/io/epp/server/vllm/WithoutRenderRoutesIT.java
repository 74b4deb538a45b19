package io.epp.server.vllm;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Engines without {@code --enable-scale-out} offer only {@code /tokenize}, which must never make routing worse. */
@Order(5)
class WithoutRenderRoutesIT {
    private static final Conversations CONVERSATIONS = new Conversations();

    @AutoClose
    private static Picker picker;

    @BeforeAll
    static void start() throws Exception {
        picker = Picker.of(Setup.PLAIN.engines(), Picker.Index.PRECISE);
    }

    @AfterAll
    static void summarize() throws Exception {
        CONVERSATIONS.summarize("Without the render routes");
    }

    @ParameterizedTest
    @EnumSource(names = {"CHAT", "COMPLETIONS", "CHAT_WITH_TOOLS"})
    void whatTokenizeRendersIsPredicted(Conversation kind) throws Exception {
        CONVERSATIONS.assertFollowUpsStayAsPredicted(picker, Picker.Way.ENVOY, kind);
    }

    @ParameterizedTest
    @EnumSource(names = {"CHAT_WITH_REASONING_EFFORT", "CHAT_WITH_DOCUMENTS"})
    void followUpsStayWithFieldsThatTokenizeLacks(Conversation kind) throws Exception {
        CONVERSATIONS.assertFollowUpsStay(picker, Picker.Way.ENVOY, kind);
    }

    @ParameterizedTest
    @EnumSource(names = {"RESPONSES", "MESSAGES_WITH_BILLING_HEADER"})
    void followUpsStayOnTheOtherApisAndACheckNamesTheFlag(Conversation kind) throws Exception {
        CONVERSATIONS.assertFollowUpsStay(picker, Picker.Way.ENVOY, kind);

        eventually(() -> assertThat(picker.findings("warn", "fail").toString()).contains("--enable-scale-out"));
    }
}
