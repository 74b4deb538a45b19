package io.epp.server.request;

import com.google.protobuf.ByteString;
import io.epp.datastore.Datastore;
import io.epp.datastore.PoolSnapshot;
import io.epp.datastore.rules.ModelRules;
import io.epp.scheduling.Policy;
import io.epp.scheduling.api.Handling;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.SplitObstacle;
import io.epp.scheduling.plugins.prefix.TokenProducer;
import io.epp.scheduling.sharing.StoredResponses;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.BadBodyException;
import io.epp.server.body.request.BodyParser;
import io.epp.server.body.request.Dialect;
import io.epp.server.body.request.Effects;
import io.epp.server.body.request.FormBody;
import io.epp.server.body.request.GrpcBody;
import io.epp.server.body.request.ParsedBody;
import io.epp.server.body.request.SplitGuard;
import io.epp.server.body.request.SteeringFields;
import io.epp.server.metrics.ModelName;
import io.epp.server.metrics.RequestRecord;
import io.epp.server.models.ModelCatalog;
import io.epp.server.request.Rejection.Reason;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** Turns what a client sent into the request that the engines will see. Any thread may call. */
public final class Interpreter {
    /** With this handler the caller names the stage, so it is a proxy that runs the legs itself. */
    private static final String CALLER_RUNS_LEGS = "header-profile-handler";

    /**
     * How bodies are read.
     *
     * @param runsSglang whether the pool is declared to be SGLang's, whatever its metrics pages say
     * @param passesSteeringFields whether callers are trusted to name hosts and ranks in a body
     * @param targets for requests whose headers set none
     */
    public record Settings(BodyParser parser, boolean runsSglang, boolean passesSteeringFields, Latency targets) {
        /** With no latency targets. */
        public Settings(BodyParser parser, boolean runsSglang, boolean passesSteeringFields) {
            this(parser, runsSglang, passesSteeringFields, Latency.NONE);
        }
    }

    /**
     * A body that has been parsed, and cleared of steering fields.
     *
     * @param obstacle null if the request may be split
     * @param form null unless it is an upload
     */
    record Body(
            ParsedBody parsed,
            boolean droppedFields,
            @Nullable SplitObstacle obstacle,
            Effects effects,
            @Nullable FormBody form) {
        boolean namesModel() {
            return form == null ? parsed.namesModel() : form.namesModel();
        }

        ByteString withModel(String target) {
            return form == null ? parsed.withModel(target) : form.withModel(target);
        }
    }

    /**
     * One request, read.
     *
     * @param changedBody null if the client's bytes pass as they are
     */
    record Reading(Request request, @Nullable ByteString changedBody, ResponseTap.@Nullable Rewrite rewrite) {}

    private final Settings settings;
    private final Datastore datastore;
    private final Supplier<Policy> policy;
    private final Supplier<ModelRules> rules;
    private final Supplier<ModelCatalog> models;
    private final StoredResponses stored;
    private final RandomGenerator random;

    /** The random generator draws rewrite targets, on many threads. */
    public Interpreter(
            Settings settings,
            Datastore datastore,
            Supplier<Policy> policy,
            Supplier<ModelRules> rules,
            Supplier<ModelCatalog> models,
            StoredResponses stored,
            RandomGenerator random) {
        this.stored = stored;
        this.settings = settings;
        this.datastore = datastore;
        this.policy = policy;
        this.rules = rules;
        this.models = models;
        this.random = random;
    }

    /** Whether a rule or the engines' lists make the model matter, so that even an upload or a compressed body must be read. */
    boolean needsModel(Headers headers) {
        return !headers.modelRewrite().isEmpty()
                || rules.get().readsModels()
                || !models.get().areAlike();
    }

    /** Whether a request with those headers may go wrong if its model is not known. */
    boolean dependsOnModel(Headers headers) {
        return !headers.modelRewrite().isEmpty()
                || rules.get().rewritesModels()
                || models.get().hasSeveralBases();
    }

    /** Does all the work that grows with the body. */
    Body parse(Headers headers, Api api, byte[] bytes) throws Rejection {
        PoolSnapshot pool = datastore.snapshot();
        Dialect dialect = dialectOf(pool);
        ParsedBody parsed;
        try {
            if (GrpcBody.isKnown(headers.path())) {
                return new Body(GrpcBody.read(headers.path(), bytes), false, null, new Effects(true, true), null);
            }
            if (headers.isForm()) {
                FormBody form = FormBody.read(bytes, headers.get("content-type"));
                return new Body(
                        form.asParsed(),
                        false,
                        null,
                        Effects.of(headers.get(":method"), headers.path(), api, null),
                        form);
            }
            parsed = settings.parser().read(api, bytes, dialect, this::mediaEstimate);
        } catch (BadBodyException e) {
            throw new Rejection(Reason.BAD_REQUEST, String.valueOf(e.getMessage()));
        }
        SteeringFields steering = pool.hasRoles() ? SteeringFields.ALL : SteeringFields.NAMING_HOST_OR_RANK;
        boolean steers = steering.areIn(parsed.fields()) && !trustsCallers();
        if (steers) {
            parsed = parsed.without(steering);
        }
        return new Body(
                parsed,
                steers,
                api.generates() ? SplitGuard.obstacleIn(parsed.fields(), api, dialect) : null,
                Effects.of(headers.get(":method"), headers.path(), api, parsed),
                null);
    }

    /**
     * @param body null to go by the headers alone
     * @param bodyBytes negative if unknown
     * @param seesChunks false if the gateway will not show when the answer begins
     */
    Reading read(
            Headers headers, Api api, @Nullable Body body, long bodyBytes, boolean seesChunks, RequestRecord record)
            throws Rejection {
        PoolSnapshot pool = datastore.snapshot();
        Dialect dialect = dialectOf(pool);
        ParsedBody parsed = body == null ? null : body.parsed();
        ByteString changed =
                body != null && body.droppedFields() ? body.parsed().bytes() : null;
        Request asked = parsed == null ? Request.OPAQUE : parsed.request();
        ModelRules current = rules.get();
        ModelRules.Resolution resolved =
                current.resolve(asked.model(), headers.objective(), headers.modelRewrite(), random);
        if (!headers.objective().isEmpty() && !current.hasObjective(headers.objective())) {
            record.onUnknownObjective(headers.objective());
        }
        boolean namesModel = body != null && body.namesModel();
        String target = namesModel ? resolved.targetModel() : asked.model();
        String rule = namesModel ? resolved.ruleName() : "";
        ModelName targetName = target == null || !rule.isEmpty()
                ? new ModelName(target == null ? "" : target, ModelName.Source.RULE)
                : nameOf(target, current);
        record.onParsed(asked, nameOf(asked.model(), current), targetName, resolved.priority(), rule, bodyBytes);
        if (target == null) {
            throw new Rejection(
                    Reason.BAD_REQUEST, "the model matches a rule of " + resolved.ruleName() + " that has no targets");
        }
        ResponseTap.Rewrite rewrite = null;
        if (body != null && !target.equals(asked.model())) {
            rewrite = new ResponseTap.Rewrite(asked.model(), target);
            changed = body.withModel(target);
        }

        Effects effects = body == null ? Effects.of(headers.get(":method"), headers.path(), api, null) : body.effects();
        var request = new Request(
                target,
                asked.cacheSalt(),
                asked.prompt(),
                asked.streaming() && seesChunks,
                asked.generates() && !Api.onlyRenders(headers.path()),
                asked.maxOutputTokens(),
                resolved.priority(),
                headers.values(),
                new Handling(
                        models.get().resolve(target, parsed == null ? "" : parsed.adapterPath(), dialect),
                        body == null ? null : body.obstacle(),
                        dialect != Dialect.SGLANG,
                        pool.hasSplitPorts() && !dialect.takesRankOn(api),
                        effects.runsModel(),
                        effects.isRepeatable(),
                        stored.homeOf(
                                parsed != null && api == Api.RESPONSES
                                        ? parsed.previousResponseId()
                                        : Api.responseIdIn(headers.path()))));
        return new Reading(withTargets(request), changed, rewrite);
    }

    private TokenProducer.Estimate mediaEstimate() {
        return policy.get().ofKind(TokenProducer.class).stream()
                .map(tokens -> tokens.plugin().estimate())
                .findFirst()
                .orElse(TokenProducer.Estimate.USUAL);
    }

    private Request withTargets(Request request) {
        return settings.targets().hasAny()
                ? request.withHeaders(
                        Latency.targetsOf(request).or(settings.targets()).asHeaders())
                : request;
    }

    private ModelName nameOf(String model, ModelRules current) {
        if (current.names(model)) {
            return new ModelName(model, ModelName.Source.RULE);
        }
        return new ModelName(model, models.get().lists(model) ? ModelName.Source.LIST : ModelName.Source.CLIENT);
    }

    private boolean trustsCallers() {
        return settings.passesSteeringFields() || policy.get().handler().type().equals(CALLER_RUNS_LEGS);
    }

    private Dialect dialectOf(PoolSnapshot pool) {
        return settings.runsSglang() ? Dialect.SGLANG : Dialect.of(pool);
    }
}
