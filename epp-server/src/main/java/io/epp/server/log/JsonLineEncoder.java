package io.epp.server.log;

import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.ThrowableProxyUtil;
import ch.qos.logback.core.encoder.EncoderBase;
import java.io.ByteArrayOutputStream;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import org.slf4j.event.KeyValuePair;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.ObjectWriteContext;
import tools.jackson.core.json.JsonFactory;

/** Writes the Go pickers' field names, so that existing log queries keep working. */
final class JsonLineEncoder extends EncoderBase<ILoggingEvent> {
    private static final JsonFactory JSON = new JsonFactory();

    @Override
    public byte[] encode(ILoggingEvent event) {
        var line = new ByteArrayOutputStream();
        try (JsonGenerator json = JSON.createGenerator(ObjectWriteContext.empty(), line)) {
            String logger = event.getLoggerName();
            json.writeStartObject();
            json.writeStringProperty("level", event.getLevel().toString().toLowerCase(Locale.ROOT));
            json.writeStringProperty("ts", event.getInstant().toString());
            json.writeStringProperty("logger", logger.substring(logger.lastIndexOf('.') + 1));
            json.writeStringProperty("msg", event.getFormattedMessage());
            event.getMDCPropertyMap().forEach(json::writeStringProperty);
            for (KeyValuePair pair : Objects.requireNonNullElse(event.getKeyValuePairs(), List.<KeyValuePair>of())) {
                if (pair.value instanceof Integer || pair.value instanceof Long) {
                    json.writeNumberProperty(pair.key, ((Number) pair.value).longValue());
                } else if (pair.value instanceof Boolean truth) {
                    json.writeBooleanProperty(pair.key, truth);
                } else {
                    json.writeStringProperty(pair.key, String.valueOf(pair.value));
                }
            }
            if (event.getThrowableProxy() != null) {
                json.writeStringProperty("stacktrace", ThrowableProxyUtil.asString(event.getThrowableProxy()));
            }
            json.writeEndObject();
        }
        line.write('\n');
        return line.toByteArray();
    }

    @Override
    public byte[] headerBytes() {
        return new byte[0];
    }

    @Override
    public byte[] footerBytes() {
        return new byte[0];
    }
}
