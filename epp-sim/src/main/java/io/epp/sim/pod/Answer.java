package io.epp.sim.pod;

import static io.epp.scheduling.api.Prompt.BLOCK_TOKENS;

import io.netty.handler.codec.http.HttpResponseStatus;
import java.util.List;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Follows the choices of one request as an engine produces them, and has its API's format write them. */
final class Answer {
    /** Four bytes each, so that an answer sent back as a prompt has the same length in tokens. */
    private static final List<String> WORDS = List.of("the ", "fox ", "ran ", "far ", "and ", "hid ", "all ", "day ");

    private final GenerationRequest request;
    private final Reply reply;
    private final Leg leg;
    private final AnswerFormat format;
    private final int streamInterval;
    private final Supplier<Fault> fault;
    private final UnaryOperator<String> withOffers;
    private final List<Progress> choices;

    private int unfinished;
    private long outputTokens;

    private static final class Progress {
        int cachedTokens;
        boolean fromForeignKv;
        int tokens;
        String finishReason = "";

        String text(int from, int to) {
            var text = new StringBuilder();
            for (int token = from; token < to; token++) {
                text.append(fromForeignKv ? SimulatedPod.WRONG_WORD : WORDS.get(token % WORDS.size()));
            }
            return text.toString();
        }
    }

    Answer(
            GenerationRequest request,
            Reply reply,
            Leg leg,
            int streamInterval,
            Supplier<Fault> fault,
            UnaryOperator<String> withOffers) {
        this.withOffers = withOffers;
        this.request = request;
        this.reply = reply;
        this.leg = leg;
        this.streamInterval = streamInterval;
        this.fault = fault;
        format = AnswerFormat.of(request, reply);
        unfinished = request.choices();
        choices = Stream.generate(Progress::new).limit(unfinished).toList();
    }

    /** Sends what a stream has before its request joins the queue. */
    void begin() {
        if (request.stream()) {
            reply.beginEvents();
            format.beginStream();
        }
    }

    void onAdmitted(int index, int cachedTokens, boolean fromForeignKv) {
        choices.get(index).cachedTokens = cachedTokens;
        choices.get(index).fromForeignKv = fromForeignKv;
    }

    /** Tokens held back for a slow client cost no memory; they go out together later. */
    void onProgress(int index, int tokens) {
        if (hasEnded() || showFault(index, tokens)) {
            return;
        }
        int sent = choices.get(index).tokens;
        if (request.stream() && (sent == 0 || tokens - sent >= streamInterval) && reply.isWritable()) {
            stream(index, tokens, null);
        }
    }

    void onFinished(int index, OutputPlan plan) {
        if (hasEnded() || showFault(index, plan.tokens())) {
            return;
        }
        if (request.stream()) {
            stream(index, plan.tokens(), plan.finishReason());
        }
        choices.get(index).tokens = plan.tokens();
        choices.get(index).finishReason = plan.finishReason();
        outputTokens += plan.tokens();
        if (--unfinished > 0) {
            return;
        }
        if (request.stream()) {
            format.endStream(result());
        } else {
            reply.json(HttpResponseStatus.OK, withOffers.apply(format.whole(result())));
        }
    }

    boolean hasEnded() {
        return unfinished == 0;
    }

    /** Has no effect once the answer has ended. */
    void fail(ApiError error) {
        if (hasEnded()) {
            return;
        }
        unfinished = 0;
        if (request.stream()) {
            format.failStream(error);
        } else {
            reply.error(error, request.api().path());
        }
    }

    /** Ends the answer if the current fault breaks answers, and says whether it did. */
    private boolean showFault(int index, int tokens) {
        switch (fault.get()) {
            case ERROR_EVENT -> fail(ApiError.simulatedFailure());
            case CUT_STREAM -> breakOff(index, tokens, request.stream() ? () -> reply.endEvents("") : reply::cut);
            case RESET -> breakOff(index, tokens, reply::reset);
            default -> {}
        }
        return hasEnded();
    }

    private void breakOff(int index, int tokens, Runnable ending) {
        if (request.stream()) {
            stream(index, tokens, null);
        }
        unfinished = 0;
        ending.run();
    }

    private void stream(int index, int tokens, @Nullable String finishReason) {
        Progress choice = choices.get(index);
        if (choice.tokens == 0) {
            format.beginChoice(index);
        }
        format.streamText(index, choice.text(choice.tokens, tokens), finishReason);
        choice.tokens = tokens;
    }

    private AnswerFormat.Result result() {
        // Of a batch, vLLM reports the cached tokens of one prompt only.
        int reported = request.stream() ? 0 : choices.size() - request.samples();
        int cached = choices.get(reported).cachedTokens;
        int inFullBlocks = request.promptOf(reported).blocks().tokens() / BLOCK_TOKENS * BLOCK_TOKENS;
        return new AnswerFormat.Result(
                choices.stream()
                        .map(choice -> new AnswerFormat.Choice(choice.text(0, choice.tokens), choice.finishReason))
                        .toList(),
                new AnswerFormat.Usage(
                        request.promptTokens(),
                        leg.reportedCachedTokens(cached),
                        Math.max(0, inFullBlocks - cached),
                        outputTokens),
                leg.transferParams(choices.get(0).cachedTokens));
    }
}
