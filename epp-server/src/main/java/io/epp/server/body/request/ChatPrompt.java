package io.epp.server.body.request;

import static io.epp.server.body.request.Outline.NONE;
import static io.epp.server.body.request.Outline.ROOT;

import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.plugins.prefix.TokenProducer;
import io.epp.server.body.JsonString;
import io.epp.server.body.request.Outline.Kind;
import java.util.function.Supplier;

/**
 * Reads a conversation in the order in which a chat template lays it out. A message opens with one token for its role
 * and nothing closes it, so the next turn only ever appends. For one use.
 */
final class ChatPrompt {
    private static final long SYSTEM_ROLE = PromptWriter.digestOf("system");
    private static final long USER_ROLE = PromptWriter.digestOf("user");
    private static final JsonString ATTRIBUTION = new JsonString("x-anthropic-billing-header");

    private final Outline outline;
    private final PromptWriter writer;
    private final ContentWriter content;

    private final boolean dropsAttribution;
    private boolean isAnthropic;

    ChatPrompt(Outline outline, Dialect dialect, Supplier<TokenProducer.Estimate> estimate) {
        dropsAttribution = dialect == Dialect.VLLM;
        this.outline = outline;
        writer = new PromptWriter(outline);
        content = new ContentWriter(outline, writer, estimate);
    }

    Prompt ofMessages(Key key) {
        addPreamble(outline.member(ROOT, Key.REASONING_EFFORT));
        return endWithMessages(outline.member(ROOT, key));
    }

    Prompt ofAnthropicMessages() {
        isAnthropic = true;
        addPreamble(outline.member(outline.member(ROOT, Key.OUTPUT_CONFIG), Key.EFFORT));
        addSystemTurn(outline.member(ROOT, Key.SYSTEM), false);
        return endWithMessages(outline.member(ROOT, Key.MESSAGES));
    }

    Prompt ofResponseInput() {
        addPreamble(outline.member(outline.member(ROOT, Key.REASONING), Key.EFFORT));
        addSystemTurn(outline.member(ROOT, Key.INSTRUCTIONS), false);
        // The engine puts that response's history here, so the same input after another history is another prefix.
        addSetting(outline.member(ROOT, Key.PREVIOUS_RESPONSE_ID));
        int input = outline.member(ROOT, Key.INPUT);
        if (outline.kind(input) != Kind.STRING) {
            return endWithMessages(input);
        }
        writer.standIn(USER_ROLE, 1);
        content.addContent(input);
        return writer.build();
    }

    private void addPreamble(int reasoningEffort) {
        addSetting(outline.member(ROOT, Key.CHAT_TEMPLATE));
        addSetting(outline.member(ROOT, Key.CHAT_TEMPLATE_KWARGS));
        addSetting(reasoningEffort);
        addInFull(Key.TOOLS);
        addInFull(Key.DOCUMENTS);
    }

    /** Adds a setting as a digest. It is not prefilled, so at full length it would pass for a long cached prefix. */
    private void addSetting(int setting) {
        if (!outline.isEmpty(setting)) {
            writer.standIn(writer.digest(setting), 1);
        }
    }

    private void addInFull(Key key) {
        int value = outline.member(ROOT, key);
        if (!outline.isEmpty(value)) {
            writer.value(value);
        }
    }

    /**
     * Leaves out the attribution line of coding agents, which changes with each request and which vLLM drops. On
     * Anthropic's API it drops the whole of a block or a message that starts with the line.
     */
    private void addSystemTurn(int said, boolean isMessage) {
        if (outline.isEmpty(said)) {
            return;
        }
        writer.standIn(SYSTEM_ROLE, 1);
        if (!hasAttribution(said)) {
            content.addContent(said);
            return;
        }
        boolean isList = outline.kind(said) == Kind.ARRAY;
        for (int part = isList ? outline.firstElement(said) : said;
                part != NONE;
                part = isList ? outline.nextElement(part) : NONE) {
            if (!isAttribution(part)) {
                content.addContent(part);
            } else if (!isAnthropic || !(isList || isMessage)) {
                writer.textAfterFirstLine(textOf(part));
            }
        }
    }

    private boolean hasAttribution(int said) {
        if (outline.kind(said) != Kind.ARRAY) {
            return isAttribution(said);
        }
        for (int part = outline.firstElement(said); part != NONE; part = outline.nextElement(part)) {
            if (isAttribution(part)) {
                return true;
            }
        }
        return false;
    }

    private boolean isAttribution(int part) {
        int text = textOf(part);
        return dropsAttribution && outline.kind(text) == Kind.STRING && writer.startsWith(text, ATTRIBUTION);
    }

    private int textOf(int part) {
        return outline.kind(part) == Kind.OBJECT ? outline.member(part, Key.TEXT) : part;
    }

    private Prompt endWithMessages(int messages) {
        if (outline.kind(messages) != Kind.ARRAY || outline.isEmpty(messages)) {
            return Prompt.EMPTY;
        }
        for (int message = outline.firstElement(messages); message != NONE; message = outline.nextElement(message)) {
            if (!addMessage(message)) {
                return Prompt.EMPTY;
            }
        }
        return writer.build();
    }

    /** Returns false if it is no message. Tool calls and other items of the responses API have a type but no role. */
    private boolean addMessage(int message) {
        int role = outline.member(message, Key.ROLE);
        int label = role == NONE ? outline.member(message, Key.TYPE) : role;
        Kind contentKind = outline.kind(outline.member(message, Key.CONTENT));
        if (outline.kind(label) != Kind.STRING || contentKind == Kind.LITERAL || contentKind == Kind.OBJECT) {
            return false;
        }
        long labelDigest = writer.digest(label);
        int said = outline.member(message, Key.CONTENT);
        if (role != NONE && labelDigest == SYSTEM_ROLE && hasAttribution(said)) {
            addSystemTurn(said, true);
            return true;
        }
        writer.standIn(labelDigest, 1);
        if (role == NONE) {
            content.addContent(message);
        } else {
            content.addMessage(message);
        }
        return true;
    }
}
