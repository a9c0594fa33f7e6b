/* The protocol of server/replication/cluster.h and in_sync.h, for the model checker spin.
 *
 * There are no clocks: a lease may expire at any moment, a primary may never learn of that, and a
 * request to etcd may take effect long after its sender gave up. Members may crash at any step.
 * Each step is atomic, and any step that is possible may come next.
 *
 * Each macro that starts with BREAK_ removes one rule, and then an assertion must fail. */

#define MEMBERS 3
#define EPOCHS 2
#define TERMS 3

#define BIT(m) (1 << (m))
#define HAS(set, m) (((set) & BIT(m)) != 0)
#define LOG(m, e) logs[(m) * EPOCHS + (e)]
#define SYNCED(p, m) synced[(p) * MEMBERS + (m)]

/* etcd. Term 1 is led by member 0, with everyone in sync. */
bool leased = true;
byte term = 1, holder = 0, in_sync = 7;

/* The set in a request that is on its way to etcd and can still succeed, or zero. */
byte sent;

/* Each member's log. An entry is the term that wrote it, which makes each epoch only once. */
byte logs[MEMBERS * EPOCHS], logged[MEMBERS], applied[MEMBERS];
byte elected[MEMBERS], elected_set[MEMBERS];  /* It has won, but has not yet stopped following. */
byte leads[MEMBERS], follows[MEMBERS];        /* These are terms, or zero. */
bool linked[MEMBERS];

/* What each primary knows of the others. */
byte awaited[MEMBERS], synced[MEMBERS * MEMBERS];

/* What has been committed, which clients may have been told or have read. */
byte history[EPOCHS], committed;

byte i = MEMBERS;  /* For loops. Each leaves it at MEMBERS. */

#define HAS_ALL(p, m) (m == p || !HAS(awaited[p], m) || SYNCED(p, m) >= logged[p])
#define LINK(m, p) (leads[p] != 0 && follows[m] == leads[p])
#define MATCHES(m, p, e) ((e) == 0 || ((e) <= logged[p] && LOG(m, (e) - 1) == LOG(p, (e) - 1)))

/* A frame in doubt from an earlier term may have been committed then. */
#ifdef BREAK_INHERITED_FRAME
#define NEEDED(p) applied[p]
#else
#define NEEDED(p) (applied[p] < logged[p] && LOG(p, applied[p]) != leads[p] -> logged[p] : applied[p])
#endif

inline forget(m) {
  leads[m] = 0; follows[m] = 0; linked[m] = false; awaited[m] = 0;
  elected[m] = 0; elected_set[m] = 0;
  for (i : 0 .. MEMBERS - 1) { SYNCED(m, i) = 0 }
}

inline apply(m) {
  if
  :: applied[m] < committed -> assert(history[applied[m]] == LOG(m, applied[m]))  /* One content. */
  :: else -> history[committed] = LOG(m, committed); committed++
  fi;
  applied[m]++
}

#define HOLDS_LEASE(p) (leased && term == leads[p])

inline request(p, set) { sent = (HOLDS_LEASE(p) -> set : sent) }

proctype member(byte m) {
end:
  do
#ifdef BREAK_ONLY_MEMBERS_IN_SYNC
  :: d_step { term < TERMS && !leased && !leads[m] ->
#else
  :: d_step { term < TERMS && (!leased || holder == m) && !leads[m] && HAS(in_sync, m) ->
#endif
       in_sync = (in_sync & ~BIT(holder)) | BIT(m);
       term++; sent = 0; holder = m; leased = true;
       elected[m] = term; elected_set[m] = in_sync }
  :: d_step { elected[m] ->
       leads[m] = elected[m]; awaited[m] = elected_set[m] & ~BIT(m);
       elected[m] = 0; elected_set[m] = 0;
#ifndef BREAK_STOP_FOLLOWING
       follows[m] = 0; linked[m] = false
#endif
     }
  :: d_step { leased && holder != m && follows[m] != term -> forget(m); follows[m] = term }
  :: d_step { leads[m] && logged[m] == applied[m] && logged[m] < EPOCHS ->
       LOG(m, logged[m]) = leads[m]; logged[m]++ }
  :: d_step { leads[m] && applied[m] < logged[m] && HAS_ALL(m, 0) && HAS_ALL(m, 1) && HAS_ALL(m, 2) ->
       apply(m) }
  /* After a crash, the last frame is in doubt again. */
  :: d_step { leads[m] || follows[m] || elected[m] ->
       forget(m); applied[m] = (logged[m] > 0 -> logged[m] - 1 : 0) }
  /* A primary offers its own frame before it has synced it, so a crash may lose that. */
  :: d_step { leads[m] && applied[m] < logged[m] && LOG(m, applied[m]) == leads[m] ->
       forget(m); logged[m]--; LOG(m, logged[m]) = 0 }
  od
}

/* The steps between a member m and a primary p. */
proctype pair(byte m; byte p) {
end:
  do
  :: d_step { LINK(m, p) && !linked[m] ->
       /* A deposed primary may be behind. The member then refuses it, and takes nothing back. */
       assert(leads[p] < term || MATCHES(m, p, applied[m]));
       if
       :: !MATCHES(m, p, applied[m]) -> follows[m] = 0
       :: MATCHES(m, p, applied[m]) && !MATCHES(m, p, logged[m]) ->
            logged[m]--; LOG(m, logged[m]) = 0; linked[m] = true
       :: else -> linked[m] = true
       fi }
  :: d_step { LINK(m, p) && linked[m] && logged[m] == applied[m] && logged[m] < logged[p] ->
       LOG(m, logged[m]) = LOG(p, logged[m]); logged[m]++; SYNCED(p, m) = logged[m] }
  :: d_step { LINK(m, p) && linked[m] && SYNCED(p, m) < logged[m] -> SYNCED(p, m) = logged[m] }
#ifdef BREAK_APPLY_AFTER_COMMIT
  :: d_step { LINK(m, p) && linked[m] && applied[m] < logged[m] -> apply(m) }
#else
  :: d_step { LINK(m, p) && linked[m] && applied[m] < logged[m] && logged[m] <= applied[p] ->
       apply(m) }
#endif
  /* A member that has everything is awaited from now on, and etcd is asked to add it. */
  :: d_step { LINK(m, p) && linked[m] && !HAS(awaited[p], m) &&
              SYNCED(p, m) >= NEEDED(p) ->
       awaited[p] = awaited[p] | BIT(m);
       request(p, awaited[p] | BIT(p)) }
  /* etcd is asked to remove a member, and the answer is lost. */
  :: d_step { leads[p] && HAS(awaited[p], m) ->
       request(p, (awaited[p] & ~BIT(m)) | BIT(p)) }
  /* etcd removes a member and confirms it. Only then is it no longer awaited. */
#ifdef BREAK_FENCING
  :: d_step { leads[p] && HAS(awaited[p], m) ->
#else
  :: d_step { leads[p] && HAS(awaited[p], m) && HOLDS_LEASE(p) ->
#endif
       awaited[p] = awaited[p] & ~BIT(m);
       in_sync = awaited[p] | BIT(p);
#ifndef BREAK_REVISIONS
       sent = 0  /* A request names the revision of the set, so an earlier one now fails. */
#endif
     }
  od
}

proctype etcd() {
end:
  do
  :: d_step { leased -> leased = false; sent = 0 }
  :: d_step { sent -> in_sync = sent; sent = 0 }
  /* No acknowledged write is lost: whoever may take over has all of them. */
  :: d_step {
       for (i : 0 .. MEMBERS - 1) {
         assert(!HAS(in_sync, i) || committed == 0 ||
                (logged[i] >= committed && LOG(i, committed - 1) == history[committed - 1]))
       };
       skip }
  od
}

init {
  atomic {
    leads[0] = 1; awaited[0] = 6; follows[1] = 1; follows[2] = 1;
    run etcd();
    run member(0); run member(1); run member(2);
    run pair(0, 1); run pair(0, 2); run pair(1, 0); run pair(1, 2); run pair(2, 0); run pair(2, 1)
  }
}
