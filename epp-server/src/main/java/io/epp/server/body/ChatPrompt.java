package io.epp.server.body;

import static io.epp.server.body.Outline.NONE;
import static io.epp.server.body.Outline.ROOT;

import io.epp.scheduling.api.Prompt;
import io.epp.server.body.Outline.Kind;

/**
 * Reads a conversation in the order in which a chat template lays it out. A message opens with one token for its role
 * and nothing closes it, so the next turn only ever appends. For one use.
 */
final class ChatPrompt {
    private static final long SYSTEM_ROLE = PromptWriter.digestOf("system");
    private static final long USER_ROLE = PromptWriter.digestOf("user");

    private final Outline outline;
    private final PromptWriter writer;
    private final ContentWriter content;

    ChatPrompt(Outline outline) {
        this.outline = outline;
        writer = new PromptWriter(outline);
        content = new ContentWriter(outline, writer);
    }

    Prompt ofMessages(Key key) {
        addPreamble();
        return endWithMessages(outline.member(ROOT, key));
    }

    Prompt ofAnthropicMessages() {
        addPreamble();
        addTurn(SYSTEM_ROLE, outline.member(ROOT, Key.SYSTEM));
        return endWithMessages(outline.member(ROOT, Key.MESSAGES));
    }

    Prompt ofResponseInput() {
        addPreamble();
        addTurn(SYSTEM_ROLE, outline.member(ROOT, Key.INSTRUCTIONS));
        // The engine puts that response's history here, so the same input after another history is another prefix.
        addSetting(Key.PREVIOUS_RESPONSE_ID);
        int input = outline.member(ROOT, Key.INPUT);
        if (outline.kind(input) != Kind.STRING) {
            return endWithMessages(input);
        }
        addTurn(USER_ROLE, input);
        return writer.build();
    }

    private void addPreamble() {
        addSetting(Key.CHAT_TEMPLATE);
        addSetting(Key.CHAT_TEMPLATE_KWARGS);
        addSetting(Key.REASONING_EFFORT);
        addInFull(Key.TOOLS);
        addInFull(Key.DOCUMENTS);
    }

    /** A setting changes what follows but is not prefilled. In full, a template would pass for a long cached prefix. */
    private void addSetting(Key key) {
        int setting = outline.member(ROOT, key);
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

    private void addTurn(long role, int text) {
        if (!outline.isEmpty(text)) {
            writer.standIn(role, 1);
            content.addContent(text);
        }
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
        writer.standIn(writer.digest(label), 1);
        if (role == NONE) {
            content.addContent(message);
        } else {
            content.addMessage(message);
        }
        return true;
    }
}
