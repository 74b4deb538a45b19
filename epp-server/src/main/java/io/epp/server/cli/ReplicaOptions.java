package io.epp.server.cli;

import io.epp.server.pool.ReplicaSettings;
import io.epp.server.support.SetupException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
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

    ReplicaSettings settings(Map<String, String> environment) throws SetupException {
        return new ReplicaSettings(activeActive != null ? activeActive : url != null, store(environment));
    }

    /** Null without {@code --state-url}. */
    private ReplicaSettings.@Nullable Store store(Map<String, String> environment) throws SetupException {
        if (url == null) {
            if (passwordFile != null || caFile != null) {
                throw SetupException.usage("--state-password-file and --state-ca-file need --state-url");
            }
            return null;
        }
        // No message repeats the URL, which may hold a password.
        Matcher closer = Pattern.compile(
                        "(rediss?://)(?:([^@/]*)@)?((?:[\\w.-]+|\\[[\\p{XDigit}:.]+])(?::\\d{1,5})?(?:/\\d{0,5})?)")
                .matcher(url);
        if (!closer.matches()) {
            throw SetupException.usage("--state-url must look like redis://host:6379, or rediss://user@host:6379/0");
        }
        String user = Objects.requireNonNullElse(closer.group(2), "");
        if (user.contains(":")) {
            throw SetupException.usage(
                    "--state-url must not hold a password, which any process could read; use --state-password-file or $"
                            + PASSWORD_VARIABLE);
        }
        if (caFile != null && !url.startsWith("rediss")) {
            throw SetupException.usage("--state-ca-file needs a rediss:// URL");
        }
        for (Path file :
                Stream.of(passwordFile, caFile).filter(Objects::nonNull).toList()) {
            if (!Files.isReadable(file) || Files.isDirectory(file)) {
                throw SetupException.usage("cannot read " + file + ", named for the state store");
            }
        }
        Path file = passwordFile;
        String variable = environment.getOrDefault(PASSWORD_VARIABLE, "");
        try {
            return new ReplicaSettings.Store(
                    URI.create(closer.group(1) + closer.group(3)),
                    user,
                    () -> file == null ? variable : Files.readString(file).replaceFirst("\\R+\\z", ""),
                    caFile);
        } catch (IllegalArgumentException e) {
            throw SetupException.usage("--state-url: " + e.getMessage());
        }
    }
}
