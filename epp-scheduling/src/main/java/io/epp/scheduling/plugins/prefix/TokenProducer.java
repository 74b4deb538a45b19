package io.epp.scheduling.plugins.prefix;

import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefixProducer;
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
            Estimate estimate,
            @Default("100ms") Duration maxWait,
            @Default("100ms") Duration followUpWait,
            @Default("32") int maxConcurrency) {
        Parameters {
            Require.between("maxConcurrency", maxConcurrency, 1, 10_000);
        }
    }

    /** What media count as. A kind that is null counts as the usual number of tokens. */
    public record Estimate(
            @Nullable ImageEstimate image,
            @Nullable VideoEstimate video,
            @Nullable Object audio) {
        public static final Estimate USUAL = new Estimate(null, null, null);
    }

    /** Which route renders an API other than chat. */
    public enum RenderMode {
        AUTO,
        NATIVE,
        LEGACY
    }

    /** The render service, and how it is reached. */
    public record Render(
            @Default(LOCAL_RENDERER) String url,
            @Default("5s") Duration timeout,
            @Default("30s") Duration mmTimeout,
            @Nullable String caCertPath,
            @Nullable String clientCertPath,
            @Nullable String clientKeyPath,
            @Default("false") boolean insecureSkipVerify,
            @Default("auto") RenderMode messagesRenderMode,
            @Default("auto") RenderMode responsesRenderMode,
            @Nullable Object endpointDiscovery) {
        public Render {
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
    private static final Render DEFAULTS = new Render(
            LOCAL_RENDERER,
            Duration.ofSeconds(5),
            Duration.ofSeconds(30),
            null,
            null,
            null,
            false,
            RenderMode.AUTO,
            RenderMode.AUTO,
            null);

    private final Parameters parameters;
    private final Render render;

    private TokenProducer(Parameters parameters, PluginContext context) {
        this.parameters = parameters;
        render = Objects.requireNonNullElse(parameters.vllm(), DEFAULTS);
        if (parameters.udsTokenizerConfig() != null) {
            context.warn("udsTokenizerConfig has no effect: the engines' own /tokenize takes that sidecar's place");
        }
        if (parameters.estimate().audio() != null) {
            context.warn("estimate.audio has no effect: a sound counts as a fixed number of tokens");
        }
        if (render.messagesRenderMode() == RenderMode.LEGACY || render.responsesRenderMode() == RenderMode.LEGACY) {
            context.warn(
                    "the render mode legacy has no effect: an API's own render route is asked, and without one its prompts are matched approximately");
        }
        if (parameters.estimate().equals(Estimate.USUAL)
                && context.firstOf(PrefixProducer.PRECISE).isEmpty()) {
            context.warn(NAME + " has no effect, because only the precise index uses real tokens");
        }
    }

    public Estimate estimate() {
        return parameters.estimate();
    }

    public Render render() {
        return render;
    }

    public boolean isSetLike(TokenProducer other) {
        return parameters.equals(other.parameters);
    }

    /** The render service's URL, with no closing slash; null to ask the pool's own engines. */
    public @Nullable String renderService() {
        boolean named = parameters.modelName() != null && parameters.udsTokenizerConfig() == null;
        boolean asksPool = render.endpointDiscovery() != null && !Boolean.FALSE.equals(render.endpointDiscovery());
        return !asksPool && (parameters.vllm() != null || named)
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
