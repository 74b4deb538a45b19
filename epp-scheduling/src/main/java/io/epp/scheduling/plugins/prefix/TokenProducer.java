package io.epp.scheduling.plugins.prefix;

import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.plugins.support.Require;
import java.net.URI;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Says where text is tokenized for the precise index. It is only settings: the server makes the calls. */
public final class TokenProducer implements Plugin {
    private static final Pattern TRAILING_SLASHES = Pattern.compile("/+$");
    private static final Pattern HTTP_URL = Pattern.compile("https?://.+");

    static final String NAME = "token-producer";
    public static final PluginType<Parameters> TYPE = new PluginType<>(NAME, Parameters.class, TokenProducer::new);

    record Parameters(
            @Nullable String modelName,
            @Nullable Render vllm,
            @Nullable Object udsTokenizerConfig,
            @Nullable Object estimate,
            @Default("100ms") Duration maxWait,
            @Default("100ms") Duration followUpWait,
            @Default("32") int maxConcurrency) {
        Parameters {
            Require.between("maxConcurrency", maxConcurrency, 1, 10_000);
        }
    }

    record Render(
            @Default(LOCAL_RENDERER) String url,
            @Default("5s") Duration timeout,
            @Default("30s") Duration mmTimeout) {
        Render {
            if (!isHttp(url)) {
                throw new IllegalArgumentException("url must be such as " + LOCAL_RENDERER + ", got " + url);
            }
            Require.positive("timeout", timeout);
            Require.positive("mmTimeout", mmTimeout);
        }

        private static boolean isHttp(String url) {
            try {
                return HTTP_URL.matcher(url).matches() && URI.create(url).getHost() != null;
            } catch (IllegalArgumentException e) {
                return false;
            }
        }
    }

    private static final String LOCAL_RENDERER = "http://localhost:8000";
    private static final Render DEFAULTS = new Render(LOCAL_RENDERER, Duration.ofSeconds(5), Duration.ofSeconds(30));

    private final Parameters parameters;
    private final Render render;

    private TokenProducer(Parameters parameters, PluginContext context) {
        this.parameters = parameters;
        render = Objects.requireNonNullElse(parameters.vllm(), DEFAULTS);
        if (parameters.udsTokenizerConfig() != null) {
            context.warn("udsTokenizerConfig has no effect: the engines' own /tokenize takes that sidecar's place");
        }
        if (parameters.estimate() != null) {
            context.warn("estimate has no effect: each kind of media counts as a fixed number of tokens");
        }
    }

    public boolean isSetLike(TokenProducer other) {
        return parameters.equals(other.parameters);
    }

    /** The render service's URL, with no closing slash; null to ask the pool's own engines. */
    public @Nullable String renderService() {
        boolean named = parameters.modelName() != null && parameters.udsTokenizerConfig() == null;
        return parameters.vllm() != null || named
                ? TRAILING_SLASHES.matcher(render.url()).replaceFirst("")
                : null;
    }

    /** The model that the render service knows; null to leave the request's. */
    public @Nullable String modelName() {
        return parameters.modelName();
    }

    /** How long a call may take before it counts as failed. */
    public Duration timeout(boolean withMedia) {
        return withMedia ? render.mmTimeout() : render.timeout();
    }

    /** How long a request with unseen text waits for its tokens. The call goes on without it. */
    public Duration maxWait() {
        return parameters.maxWait();
    }

    /** The same for a short follow-up turn, of which all but the last turn's answer and question is remembered. */
    public Duration followUpWait() {
        return Collections.min(List.of(parameters.followUpWait(), maxWait()));
    }

    public int maxConcurrency() {
        return parameters.maxConcurrency();
    }
}
