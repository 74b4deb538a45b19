package io.epp.kvevents.wire;

import io.epp.kvevents.KvEvent;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.msgpack.core.MessageInsufficientBufferException;
import org.msgpack.core.MessagePackException;
import org.msgpack.core.MessageSizeException;
import org.msgpack.value.ValueType;

/** Reads a payload of any engine version: a batch or a bare event, each as an array or a map. */
public final class EventDecoder {
    private static final String TAG_KEY = "type";
    private static final int EVENT_BYTES = 64;

    private final Cursor in;
    private final List<KvEvent> events = new ArrayList<>();
    private final List<String> unknownTypes = new ArrayList<>();
    private @Nullable Double timestamp;
    private @Nullable Integer rank;
    private boolean hasEvents;
    private int unknownFields;

    private EventDecoder(byte[] payload, long maxBytes) {
        in = new Cursor(payload, maxBytes);
    }

    /** With room for 128 MiB of events. */
    public static EventBatch decode(byte[] payload) throws DamagedPayloadException {
        return decode(payload, 128L << 20);
    }

    /** All of the payload, or nothing if it is damaged or its events would take more than that many bytes. Any thread. */
    public static EventBatch decode(byte[] payload, long maxBytes) throws DamagedPayloadException {
        var decoder = new EventDecoder(payload, maxBytes);
        try {
            return decoder.readPayload();
        } catch (MessageInsufficientBufferException e) {
            throw new DamagedPayloadException("the payload ends inside a value, after " + payload.length + " bytes");
        } catch (MessageSizeException e) {
            throw decoder.in.damage("a value declares a length of " + e.getSize() + ", more than the payload holds");
        } catch (MessagePackException | IOException e) {
            throw decoder.in.damage("not msgpack");
        }
    }

    private EventBatch readPayload() throws IOException, DamagedPayloadException {
        if (in.peek() == ValueType.MAP) {
            readTopMap();
        } else {
            readTopArray();
        }
        if (in.bytesLeft() > 0) {
            throw in.damage("more bytes follow the batch");
        }
        return new EventBatch(timestamp, rank, events, unknownTypes, unknownFields, in.decodedBytes());
    }

    private void readTopArray() throws IOException, DamagedPayloadException {
        int slots = in.array("the payload");
        if (slots > 0 && in.peek() == ValueType.STRING) {
            readArrayEvent(slots);
            return;
        }
        for (int slot = 0; slot < slots; slot++) {
            readBatchField(
                    switch (slot) {
                        case 0 -> "ts";
                        case 1 -> "events";
                        case 2 -> "data_parallel_rank";
                        default -> "";
                    });
        }
        requireEvents();
    }

    private void readTopMap() throws IOException, DamagedPayloadException {
        boolean bareEvent = seekTag(in.map("the payload")) >= 0;
        in.rewind(0);
        if (bareEvent) {
            readMapEvent();
            return;
        }
        for (int left = in.map("the payload"); left > 0; left--) {
            readBatchField(in.key());
        }
        requireEvents();
    }

    private void readBatchField(String name) throws IOException, DamagedPayloadException {
        switch (name) {
            case "ts" -> timestamp = in.nil() ? null : Double.valueOf(in.number(name));
            case "events" -> readEvents();
            case "data_parallel_rank", "attn_dp_rank" -> rank = in.count(name);
            default -> {
                in.skip(1);
                unknownFields++;
            }
        }
    }

    private void requireEvents() throws DamagedPayloadException {
        if (!hasEvents) {
            throw in.damage("the payload has neither events nor a type");
        }
    }

    private void readEvents() throws IOException, DamagedPayloadException {
        hasEvents = true;
        for (int left = in.array("events"); left > 0; left--) {
            in.reserve(EVENT_BYTES);
            if (in.peek() == ValueType.MAP) {
                readMapEvent();
            } else {
                readArrayEvent(in.array("an event"));
            }
        }
    }

    private void readArrayEvent(int slots) throws IOException, DamagedPayloadException {
        if (slots == 0) {
            throw in.damage("an event has no type");
        }
        EventType type = readTag();
        if (type == null) {
            in.skip(slots - 1L);
            return;
        }
        var fields = new EventFields(in);
        for (int slot = 0; slot < slots - 1; slot++) {
            unknownFields += fields.read(type, type.slot(slot)) ? 0 : 1;
        }
        events.add(fields.toEvent(type));
    }

    /** The tag decides what the other keys mean. Engines send it first; keys before it are read in a second pass. */
    private void readMapEvent() throws IOException, DamagedPayloadException {
        int entries = in.map("an event");
        int firstKey = in.position();
        int beforeTag = seekTag(entries);
        if (beforeTag < 0) {
            throw in.damage("an event has no type");
        }
        EventType type = readTag();
        int afterTag = entries - beforeTag - 1;
        if (type == null) {
            in.skip(2L * afterTag);
            return;
        }
        var fields = new EventFields(in);
        if (beforeTag > 0) {
            in.rewind(firstKey);
            readEntries(type, fields, beforeTag);
            in.skip(2);
        }
        readEntries(type, fields, afterTag);
        events.add(fields.toEvent(type));
    }

    private void readEntries(EventType type, EventFields fields, int entries)
            throws IOException, DamagedPayloadException {
        for (int left = entries; left > 0; left--) {
            unknownFields += fields.read(type, in.key()) ? 0 : 1;
        }
    }

    /** Stops before the tag's value, and returns how many entries came before it; -1 if there is none. */
    private int seekTag(int entries) throws IOException, DamagedPayloadException {
        for (int entry = 0; entry < entries; entry++) {
            if (in.key().equals(TAG_KEY)) {
                return entry;
            }
            in.skip(1);
        }
        return -1;
    }

    /** Notes a tag that is unknown, and returns null for it. */
    private @Nullable EventType readTag() throws IOException, DamagedPayloadException {
        String tag = in.text("an event's type");
        EventType type = EventType.tagged(tag);
        if (type == null) {
            in.reserve(tag.length());
            unknownTypes.add(tag);
        }
        return type;
    }
}
