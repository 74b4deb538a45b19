package io.epp.datastore;

import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import org.jspecify.annotations.Nullable;

/**
 * One incarnation of an endpoint, readable from any thread. One that leaves and comes back, or moves to another
 * address, is a new object with its own counts, so endpoints are compared by identity.
 */
public final class Endpoint {
    private record Reading(
            EngineMetrics metrics,
            boolean hasLora,
            long askedAt,
            long freshUntil,
            double foreignRequests,
            int ownRequests) {
        boolean isFresh(long now) {
            return now - freshUntil <= 0;
        }
    }

    /** A pick reads every endpoint's count, and an object of its own would cost each a cache miss. */
    private static final AtomicIntegerFieldUpdater<Endpoint> IN_FLIGHT =
            AtomicIntegerFieldUpdater.newUpdater(Endpoint.class, "inFlight");

    private final int slot;
    private final Health health = new Health();
    private final Vitals vitals = new Vitals();

    /** A page may still show requests that ended while it was on its way, and those are not another sender's. */
    private final AtomicInteger peakSinceReport = new AtomicInteger();

    private volatile int inFlight;
    private volatile int replicaRequests = -1;
    private volatile boolean left;
    private volatile boolean isPageInDemand;
    private volatile EndpointSpec spec;
    private volatile @Nullable ScrapeNote scrapeNote;
    private volatile Set<Integer> globalRanks = Set.of();
    private volatile Reading reading = new Reading(EngineMetrics.UNKNOWN, false, 0, 0, Double.NaN, 0);

    Endpoint(EndpointSpec spec, int slot) {
        this.spec = spec;
        this.slot = slot;
    }

    public EndpointSpec spec() {
        return spec;
    }

    public Address address() {
        return spec.address();
    }

    /** An array index that no other endpoint of the same snapshot has; it is reused after this one leaves. */
    public int slot() {
        return slot;
    }

    /** Whether this incarnation has left the pool. It never comes back, though its requests may still be running. */
    public boolean hasLeft() {
        return left;
    }

    /** The data-parallel ranks behind this endpoint, as the metrics page numbers them; none until a page does. */
    public Set<Integer> globalRanks() {
        return globalRanks;
    }

    /** Null until a scrape has ended. */
    public @Nullable ScrapeNote scrapeNote() {
        return scrapeNote;
    }

    public boolean hasFreshPage(long now) {
        return !peekMetrics(now).equals(EngineMetrics.UNKNOWN);
    }

    public Health health() {
        return health;
    }

    public Vitals vitals() {
        return vitals;
    }

    /** Requests that this picker sent here and that have not ended. */
    public int inFlight() {
        return inFlight;
    }

    /**
     * Other senders' requests: how many more the engine had at the last scrape than this picker had sent it, or as many as other
     * replicas say that they have there, if that is more. NaN if the scrape is not fresh at {@code now} and no replica speaks.
     */
    public double foreignRequests(long now) {
        Reading last = reading;
        double scraped = last.isFresh(now) ? last.foreignRequests() : Double.NaN;
        int told = replicaRequests;
        if (told < 0 && scraped > 0) {
            demandPage();
        }
        return told < 0 || scraped >= told ? scraped : told;
    }

    /** Whether other replicas say what they have in flight here, through a state store. */
    public boolean hasReplicaReports() {
        return replicaRequests >= 0;
    }

    /** The requests of all senders here; only this picker's if the others' are not known. */
    public double load(long now) {
        double foreign = foreignRequests(now);
        return inFlight() + (Double.isNaN(foreign) ? 0 : foreign);
    }

    /** How far this picker's requests here have grown since the last page, which cannot show them. */
    public int addedSinceScrape() {
        return Math.max(0, inFlight() - reading.ownRequests());
    }

    /** When the last page was asked for; it may not show requests sent since. */
    public long scrapedAt() {
        return reading.askedAt();
    }

    /**
     * The last page's values if they are fresh at {@code now}, else {@link EngineMetrics#UNKNOWN}. The call shows that routing relies
     * on them, so the next page is fetched sooner if no scrape interval was given.
     */
    public EngineMetrics freshMetrics(long now) {
        demandPage();
        return peekMetrics(now);
    }

    /** Like {@link #freshMetrics}, for a reader to which values of a second ago are good enough. */
    public EngineMetrics peekMetrics(long now) {
        Reading last = reading;
        return last.isFresh(now) ? last.metrics() : EngineMetrics.UNKNOWN;
    }

    /** Of {@link #freshMetrics}, which it does not touch if the page had no adapters. */
    public EngineMetrics.@Nullable Lora freshLora(long now) {
        Reading last = reading;
        return last.hasLora() ? freshMetrics(now).lora() : null;
    }

    /** Whether routing has relied on the last page since it came. */
    public boolean isPageInDemand() {
        return isPageInDemand;
    }

    /** It is written only once for each page, since a pick reads every endpoint. */
    private void demandPage() {
        if (!isPageInDemand) {
            isPageInDemand = true;
        }
    }

    /** The last page's values whatever their age: right for sizes, wrong for load. */
    public EngineMetrics lastMetrics() {
        return reading.metrics();
    }

    public SignalState state(Signal signal, long now) {
        Reading last = reading;
        if (Double.isNaN(last.metrics().value(signal))) {
            return SignalState.ABSENT;
        }
        return last.isFresh(now) ? SignalState.FRESH : SignalState.STALE;
    }

    void setReplicaRequests(int count) {
        replicaRequests = count;
    }

    void markLeft() {
        left = true;
    }

    void relabel(EndpointSpec relabelled) {
        spec = relabelled;
    }

    void setScrapeNote(ScrapeNote note) {
        scrapeNote = note;
    }

    void setGlobalRanks(Set<Integer> ranks) {
        globalRanks = Set.copyOf(ranks);
    }

    void report(EngineMetrics metrics, long askedAt, long freshUntil) {
        isPageInDemand = false;
        double waiting = metrics.waiting();
        double running = metrics.running();
        // Either gauge alone is still a lower bound.
        double seen = Double.isNaN(waiting) ? running : Double.isNaN(running) ? waiting : waiting + running;
        reading = new Reading(
                metrics,
                metrics.lora() != null,
                askedAt,
                freshUntil,
                Math.max(0, seen - peakSinceReport.getAndSet(inFlight())),
                inFlight());
    }

    void onScrapeSkipped() {
        peakSinceReport.set(inFlight());
    }

    void keepFresh(long freshUntil) {
        Reading last = reading;
        reading = new Reading(
                last.metrics(), last.hasLora(), last.askedAt(), freshUntil, last.foreignRequests(), last.ownRequests());
    }

    void addInFlight(int change) {
        peakSinceReport.accumulateAndGet(IN_FLIGHT.addAndGet(this, change), Math::max);
    }

    @Override
    public String toString() {
        return spec.id() + " (" + address() + ")";
    }
}
