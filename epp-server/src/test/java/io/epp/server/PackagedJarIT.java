package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.RealParts;
import io.grpc.ManagedChannel;
import java.io.OutputStream;
import java.math.BigInteger;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.interfaces.ECKey;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.zip.ZipFile;
import org.bouncycastle.asn1.ASN1Encodable;
import org.bouncycastle.asn1.pkcs.PrivateKeyInfo;
import org.bouncycastle.asn1.sec.ECPrivateKey;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.cert.jcajce.JcaX509v3CertificateBuilder;
import org.bouncycastle.operator.jcajce.JcaContentSignerBuilder;
import org.bouncycastle.util.io.pem.PemObject;
import org.bouncycastle.util.io.pem.PemWriter;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PackagedJarIT {
    @TempDir
    Path folder;

    private Jar jar;

    @AfterEach
    void stop() throws Exception {
        if (jar != null) {
            jar.close();
        }
    }

    private void launch(String... arguments) throws Exception {
        jar = new Jar(folder, "192m", Map.of(), List.of(arguments));
    }

    private void serve(String... flags) throws Exception {
        launch(Stream.concat(TestPicker.LOOPBACK.stream(), Stream.of(flags)).toArray(String[]::new));
    }

    @Test
    void jarIsUnder50Megabytes() throws Exception {
        assertThat(Files.size(RealParts.repository().resolve("epp-server/target/epp.jar")))
                .isLessThan(50_000_000);
    }

    @Test
    void jarHasNativeTlsForServersAndLaptops() throws Exception {
        try (var zip = new ZipFile(
                RealParts.repository().resolve("epp-server/target/epp.jar").toFile())) {
            assertThat(zip.stream().map(entry -> entry.getName().replaceAll(".*netty_tcnative_|\\.\\w+$", "")))
                    .contains("linux_x86_64", "linux_aarch_64", "osx_x86_64", "osx_aarch_64", "windows_x86_64");
        }
    }

    /** The jar holds only a part of BouncyCastle, which must be enough for each form of key. */
    @ParameterizedTest
    @CsvSource({"RSA, RSA PRIVATE KEY", "RSA, PRIVATE KEY", "EC, EC PRIVATE KEY", "EC, PRIVATE KEY"})
    void serverReadsEachFormOfKey(String algorithm, String form) throws Exception {
        KeyPair keys = KeyPairGenerator.getInstance(algorithm).generateKeyPair();
        var name = new X500Name("CN=given");
        var signer = new JcaContentSignerBuilder(algorithm.equals("EC") ? "SHA256withECDSA" : "SHA256withRSA");
        var certificate = new JcaX509v3CertificateBuilder(
                        name, BigInteger.ONE, new Date(0), new Date(1L << 42), name, keys.getPublic())
                .build(signer.build(keys.getPrivate()));
        var key = PrivateKeyInfo.getInstance(keys.getPrivate().getEncoded());
        ASN1Encodable encoded = switch (form) {
            case "RSA PRIVATE KEY" -> key.parsePrivateKey();
            case "EC PRIVATE KEY" ->
                new ECPrivateKey(
                        ((ECKey) keys.getPrivate()).getParams().getOrder().bitLength(),
                        ECPrivateKey.getInstance(key.parsePrivateKey()).getKey(),
                        key.getPrivateKeyAlgorithm().getParameters());
            default -> key;
        };
        writePem("tls.key", form, encoded.toASN1Primitive().getEncoded());
        writePem("tls.crt", "CERTIFICATE", certificate.getEncoded());

        try (var engine = new MockEngine("127.0.0.1")) {
            serve("--endpoints=" + engine.address, "--cert-path=" + folder);

            assertThat(TlsAndHealthTest.handshake(jar.port("grpcPort"), "TLSv1.3")
                            .getPeerPrincipal())
                    .hasToString("CN=given");
        }
    }

    private void writePem(String file, String type, byte[] content) throws Exception {
        try (var pem = new PemWriter(Files.newBufferedWriter(folder.resolve(file)))) {
            pem.writeObject(new PemObject(type, content));
        }
    }

    @Test
    void demoPrintsARowForEachRank() throws Exception {
        launch("demo", "--requests", "80");

        assertThat(jar.process.waitFor()).as(jar.err()).isZero();
        assertThat(jar.out()).contains("Failed: 0 of 80");
        assertThat(jar.out().lines().filter(line -> line.matches("pod-[ab] rank [01] +[1-9]\\d* +\\d+%.*")))
                .hasSize(4);
    }

    @Test
    void demoSplitsRequestsAndRoutesOnEvents() throws Exception {
        launch("demo", "--requests", "60", "--disaggregated", "--kv-events", "--once");

        assertThat(jar.process.waitFor()).as(jar.err()).isZero();
        assertThat(jar.out()).contains("Failed: 0 of 60").containsPattern("Split: +[1-9]\\d* were prefilled");
        assertThat(jar.out().lines().filter(line -> line.startsWith("pod-")))
                .hasSize(2)
                .allMatch(line -> line.startsWith("pod-b"));
    }

    @Test
    void serverLogsJsonWithoutPromptsAndStopsCleanlyOnSigterm() throws Exception {
        try (var engine = new MockEngine("127.0.0.1")) {
            Files.writeString(
                    folder.resolve("pool.yaml"),
                    "endpoints: [{address: 127.0.0.1, port: " + engine.address.port() + "}]");
            serve(
                    "--secure-serving=false",
                    "-v",
                    "5",
                    "--drain-timeout=0",
                    TestPicker.config("{type: file-discovery, parameters: {path: pool.yaml}}")
                            .replace("plugins:", "dataLayer: {discovery: {pluginRef: file-discovery}}, plugins:"));
            ManagedChannel channel = jar.plainChannel();

            new GatewayStream(channel)
                    .headers(GatewayStream.COMPLETIONS)
                    .body("{\"prompt\":secret}", true)
                    .refusal();
            new GatewayStream(channel)
                    .headers(GatewayStream.COMPLETIONS)
                    .body("{\"model\":\"a\\n\\\"b\",\"prompt\":\"secret\"}", true)
                    .finish();
            channel.shutdownNow();
            jar.process.destroy();

            assertThat(jar.process.waitFor()).isZero();
            assertThat(jar.logged("routed to").get("model").asString()).isEqualTo("a\n\"b");
            assertThat(jar.logged("effective config").get("config").asString()).contains("max-score-picker");
            assertThat(jar.err()).doesNotContain("secret");
        }
    }

    @Test
    void metricsPageAtTheLabelLimitFitsASmallHeap() throws Exception {
        try (var engine = new MockEngine("127.0.0.1")) {
            String models = IntStream.range(0, 1100)
                    .mapToObj(i -> "{\"id\":\"m" + i + "\"}")
                    .collect(Collectors.joining(",", "{\"data\":[", "]}"));
            engine.models = exchange -> MockEngine.send(exchange, models);
            serve("--secure-serving=false", "--endpoints=" + engine.address);
            eventually(() -> assertThat(new HttpCaller(jar.port("metricsPort"))
                            .get("/debug/endpoints")
                            .body())
                    .contains("m1099"));
            ManagedChannel channel = jar.plainChannel();
            for (int i = 0; i < 2200; i++) {
                new GatewayStream(channel)
                        .headers(GatewayStream.COMPLETIONS, "x-llm-d-inference-fairness-id", "t" + i / 1100)
                        .body("{\"stream\":true,\"model\":\"m" + i % 1100 + "\"}", true)
                        .responseHeaders(200, "text/event-stream")
                        .responseBody("data: {\"usage\":{\"prompt_tokens\":1,\"completion_tokens\":2}}\n\n", true)
                        .finish();
            }
            channel.shutdownNow();

            try (var page = URI.create("http://127.0.0.1:" + jar.port("metricsPort") + "/metrics")
                    .toURL()
                    .openStream()) {
                assertThat(page.transferTo(OutputStream.nullOutputStream())).isGreaterThan(50_000_000);
            }
            assertThat(jar.process.isAlive()).isTrue();
        }
    }

    @Test
    void helpShowsTodaysFlagsOnlyInGroups() throws Exception {
        launch("-help");

        assertThat(jar.process.waitFor()).isZero();
        assertThat(jar.out())
                .contains("Kubernetes:", "--pool-name", "Serving:", "--drain-timeout")
                .doesNotContain("poolName", "zap", "pprof", "destination-endpoint-hint");
    }

    @Test
    void serverFlagBeforeACommandIsRefused() throws Exception {
        launch("--config-file=mine.yaml", "demo");

        assertThat(jar.process.waitFor()).isEqualTo(2);
        assertThat(jar.err()).contains("--config-file came before it");
    }

    @Test
    void engineServesAPortForEachRank() throws Exception {
        launch(
                "engine",
                "--port=0",
                "--ranks=2",
                "--served-model-name=m",
                "--kv-events-port=0",
                "--kv-events-replay-port=0",
                "--kv-events-encoding=array");

        assertThat(jar.logged("serving").get("msg").asString())
                .matches("serving \\[m] at \\[127.0.0.1:\\d+, 127.0.0.1:\\d+]");
        assertThat(jar.logged("rank 0").get("msg").asString())
                .matches("rank 0 publishes KV events on port [1-9]\\d+, with replay on port [1-9]\\d+");
    }

    @Test
    void portInUseFailsTheRunAndNamesTheFlag() throws Exception {
        try (var engine = new MockEngine("127.0.0.1")) {
            serve("--endpoints=" + engine.address, "--metrics-port=" + engine.address.port());

            assertThat(jar.process.waitFor()).isOne();
            assertThat(jar.err())
                    .contains("epp: cannot listen on port", "change --metrics-port")
                    .doesNotContain("\tat ");
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            -v=2                          | no endpoints: give --pool-name
            --pool-name=p                 | no Kubernetes cluster is configured
            --endpoint-selector=a=b       | --endpoint-target-ports go together
            --endpoint=a                  | --endpoints
            --endpoints=127.0.0.1         | "127.0.0.1" is not ip:port
            --endpoints-file=none.yaml    | cannot read none.yaml: no such file
            --max-body-size=lots          | "lots" is not a size
            --config-text={kind: Picker}  | --config-text, line 1: kind: unknown kind "Picker"
            """)
    void wrongUsageExitsWith2AndOneMessage(String flag, String message) throws Exception {
        serve(flag);

        assertThat(jar.process.waitFor()).isEqualTo(2);
        assertThat(jar.err()).contains("epp: ", message).doesNotContain("\tat ");
    }
}
