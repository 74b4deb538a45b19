package io.epp.server;

import io.epp.scheduling.Policy;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.plugins.PrecisePrefixCacheProducer;
import io.epp.server.state.StoreClient;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags for running several active replicas. */
final class ReplicaOptions {
    private static final String PASSWORD_VARIABLE = "EPP_STATE_PASSWORD";

    @Option(
            names = "--active-active",
            arity = "0..1",
            paramLabel = "BOOL",
            description = "Other replicas serve the same pool. Default: true with --state-url.")
    private @Nullable Boolean activeActive;

    @Option(
            names = "--state-url",
            paramLabel = "URL",
            description =
                    "Share load and placements through Valkey or Redis: redis://[USER@]HOST:PORT[/DB], or rediss:// for TLS.")
    private @Nullable String url;

    @Option(
            names = "--state-password-file",
            paramLabel = "FILE",
            description = "Default: $" + PASSWORD_VARIABLE + ", or no password.")
    private @Nullable Path passwordFile;

    @Option(names = "--state-ca-file", paramLabel = "FILE", description = "The store's CA, as PEM. Default: the JVM's.")
    private @Nullable Path caFile;

    boolean hasPeers() {
        return activeActive != null ? activeActive : url != null;
    }

    /** Null without {@code --state-url}. It has not connected yet. */
    @Nullable
    StoreClient store(Map<String, String> environment) throws CommandException {
        if (url == null) {
            if (passwordFile != null || caFile != null) {
                throw CommandException.usage("--state-password-file and --state-ca-file need --state-url");
            }
            return null;
        }
        // No message repeats the URL, which may hold a password.
        Matcher parts = Pattern.compile(
                        "(rediss?://)(?:([^@/]*)@)?((?:[\\w.-]+|\\[[\\p{XDigit}:.]+])(?::\\d{1,5})?(?:/\\d{0,5})?)")
                .matcher(url);
        if (!parts.matches()) {
            throw CommandException.usage("--state-url must look like redis://host:6379, or rediss://user@host:6379/0");
        }
        String user = Objects.requireNonNullElse(parts.group(2), "");
        if (user.contains(":")) {
            throw CommandException.usage(
                    "--state-url must not hold a password, which any process could read; use --state-password-file or $"
                            + PASSWORD_VARIABLE);
        }
        if (caFile != null && !url.startsWith("rediss")) {
            throw CommandException.usage("--state-ca-file needs a rediss:// URL");
        }
        for (Path file :
                Stream.of(passwordFile, caFile).filter(Objects::nonNull).toList()) {
            if (!Files.isReadable(file) || Files.isDirectory(file)) {
                throw CommandException.usage("cannot read " + file + ", named for the state store");
            }
        }
        Path file = passwordFile;
        String variable = environment.getOrDefault(PASSWORD_VARIABLE, "");
        try {
            return new StoreClient(
                    URI.create(parts.group(1) + parts.group(3)),
                    user,
                    () -> file == null ? variable : Files.readString(file).replaceFirst("\\R+\\z", ""),
                    caFile);
        } catch (IllegalArgumentException e) {
            throw CommandException.usage("--state-url: " + e.getMessage());
        }
    }

    /** The name under which replicas find each other in the store. */
    static String poolOf(ServerOptions options) {
        return options.kubernetes.namespace(options.environment) + "/"
                + Objects.requireNonNullElse(options.kubernetes.name(options.environment), "default");
    }

    /** What a reader of the log should know of this set-up. */
    List<String> notices(Policy policy) {
        boolean isBlind = hasPeers()
                && url == null
                && !policy.ofKind(PrefixProducer.class).isEmpty()
                && policy.ofKind(PrecisePrefixCacheProducer.class).isEmpty();
        return isBlind
                ? List.of(
                        "active replicas that have neither KV events nor --state-url each see only a part of a conversation, and miss its cache")
                : List.of();
    }
}
