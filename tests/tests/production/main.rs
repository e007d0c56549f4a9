//! Runs as they go on a cluster: killed, hung, short of disk, long, many at once, and damaged afterwards.

mod bounds;
mod clusters;
mod damage;
mod death;
mod faults;
mod frozen;
mod live;
mod mutants;
mod ordeal;
mod processes;
mod puppet;
mod replayed;
mod window;
