package io.epp.scheduling.plugins.prefix;

import io.epp.scheduling.api.Default;
import io.epp.scheduling.plugins.support.Require;

/** How many tokens an image counts as: a fixed number, or its pixels over a factor. */
public record ImageEstimate(
        @Default("dynamic") Mode mode, Resolution defaultResolution, Dynamic dynamic, Fixed staticField) {
    private static final int MAX_TOKENS = 16_384;

    /** Whether the size matters. */
    public enum Mode {
        DYNAMIC,
        STATIC
    }

    /** In pixels. */
    public record Resolution(
            @Default("640") int width, @Default("360") int height) {}

    /** The pixels of one token. */
    public record Dynamic(@Default("1024") int factor) {
        public Dynamic {
            Require.atLeast("factor", factor, 1);
        }
    }

    /** The tokens of every image. */
    public record Fixed(@Default("1024") int staticToken) {}

    /** With 0 pixels, the image's size is not known. */
    public int tokensOf(long pixels) {
        long known = pixels > 0 ? pixels : (long) defaultResolution.width() * defaultResolution.height();
        return (int) Math.max(
                1, Math.min(MAX_TOKENS, mode == Mode.STATIC ? staticField.staticToken() : known / dynamic.factor()));
    }
}
