//! A report is the same wherever its batches are cut, also when the cuts fall inside long regions.

use super::*;

const THREADS: usize = 3;

/// Up to a barrier, for each thread: what it does, for how long, and how late it leaves the barrier.
type Round = [(u8, u64, u64); THREADS];

/// One region whose threads go through `rounds`. A thread is often in the next barrier before another has left the last.
fn region(
    script: &mut Script,
    tracks: [TrackId; THREADS],
    instance: u32,
    start: u64,
    rounds: &[Round],
) -> u64 {
    let [parallel, implicit, barrier, task, range] = [
        (Role::Parallel, "parallel f a.c:1"),
        (Role::ImplicitTask, "implicit task f a.c:1"),
        (Role::Barrier, "barrier f a.c:2"),
        (Role::Task, "task f a.c:3"),
        (Role::User, "step"),
    ]
    .map(|(role, text)| script.name(role, text));
    let team =
        |index| [Detail::Team(Team { instance, primary: tracks[0], index, size: THREADS as u16 })];
    script.event(tracks[0], start, Phase::Begin, parallel, &team(0));
    tracks.iter().zip(0..).for_each(|(track, index)| {
        script.event(*track, start, Phase::Begin, implicit, &team(index))
    });
    let mut times = [start; THREADS];
    for round in rounds {
        let release =
            times.iter().zip(round).map(|(time, (_, work, _))| time + work).max().unwrap();
        for ((&on, now), &(kind, work, late)) in tracks.iter().zip(&mut times).zip(round) {
            let (arrival, end) = (*now + work, release + late);
            match kind {
                0 => script.span(on, (*now, arrival), Role::Loop, "loop f a.c:4", &[]),
                1 => script.event(on, *now, Phase::Begin, range, &[]),
                _ => {}
            }
            script.event(on, arrival, Phase::Begin, barrier, &[]);
            if kind == 2 {
                script.event(on, arrival, Phase::Begin, task, &[]);
                script.event(on, release, Phase::End, task, &[Detail::TaskComplete]);
            }
            script.event(on, end, Phase::End, barrier, &[]);
            if kind == 1 {
                script.event(on, end, Phase::End, range, &[]);
            }
            *now = end;
        }
    }
    let end = times.into_iter().max().unwrap();
    tracks.iter().for_each(|track| script.event(*track, end, Phase::End, implicit, &[]));
    script.event(tracks[0], end, Phase::End, parallel, &[]);
    end
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, ..seeded() })]

    #[test]
    fn teams_that_leave_their_barriers_unevenly_give_the_same_answers(
        regions in prop::collection::vec(prop::collection::vec(prop::array::uniform3((0..5u8, 1..300u64, 1..900u64)), 1..60), 1..5),
    ) {
        let mut script = Script::default();
        let tracks = [ThreadRole::Program, ThreadRole::Worker, ThreadRole::Worker].map(|role| script.thread(role, &[]));
        regions.iter().zip(0..).fold(0, |now, (rounds, instance)| region(&mut script, tracks, instance, now + 500, rounds));
        let answers = answers(&script, "");
        let barriers = answers["regions"].as_array().unwrap().iter().find(|it| it["name"] == "barrier f a.c:2");
        prop_assert_eq!(&barriers.unwrap()["count"], THREADS * regions.concat().len());
    }
}
