package io.epp.scheduling.plugins.prefix;

import io.epp.scheduling.api.Default;

/** How many tokens a video counts as. Its own length and size are not read, so all count alike. */
public record VideoEstimate(
        ImageEstimate.Resolution defaultResolution,
        @Default("10") double defaultDuration,
        @Default("0") int maxVideoTokens,
        PerFrame tokensPerFrame,
        Frames frames) {
    /** The tokens of one frame. */
    public record PerFrame(
            @Default("dynamic") ImageEstimate.Mode mode, ImageEstimate.Dynamic dynamic, Fixed staticField) {}

    /** The tokens of every frame. */
    public record Fixed(@Default("1024") int numTokensPerFrame) {}

    /** Whether frames are taken by the second, or every so many of the source's. */
    public enum Choice {
        SAMPLED,
        STRIDED
    }

    /** Which frames the model sees. A limit of 0 is none. */
    public record Frames(
            @Default("sampled") Choice mode,
            @Default("0") int minFrames,
            @Default("0") int maxFrames,
            Sampled sampled,
            Strided strided) {}

    /** The patch size is how many frames share their tokens. */
    public record Sampled(
            @Default("2") double sampleFPS, @Default("1") int temporalPatchSize) {}

    /** The source's frames a second, and the step between those that are taken. */
    public record Strided(
            @Default("24") double defaultSourceFPS,
            @Default("1") int frameStride) {}

    public int tokens() {
        boolean isSampled = frames.mode() == Choice.SAMPLED;
        double taken = defaultDuration
                * (isSampled
                        ? frames.sampled().sampleFPS()
                        : frames.strided().defaultSourceFPS()
                                / Math.max(1, frames.strided().frameStride()));
        double seen =
                Math.max(frames.minFrames(), frames.maxFrames() > 0 ? Math.min(taken, frames.maxFrames()) : taken);
        int ofAFrame = new ImageEstimate(
                        tokensPerFrame.mode(),
                        defaultResolution,
                        tokensPerFrame.dynamic(),
                        new ImageEstimate.Fixed(tokensPerFrame.staticField().numTokensPerFrame()))
                .tokensOf(0);
        double all = Math.ceil(seen / (isSampled ? Math.max(1, frames.sampled().temporalPatchSize()) : 1)) * ofAFrame;
        return (int) Math.min(all, maxVideoTokens > 0 ? maxVideoTokens : Integer.MAX_VALUE);
    }
}
