package sim

import (
	"time"

	"waybill/internal/fault"
)

// stopPatience is how long a daemon may take to stop when it is asked to.
const stopPatience = 20 * time.Second

// endDaemon has the daemon crash, or asks it to stop.
func (w *world) endDaemon() {
	w.within(2*horizon, "trouble nears the daemon")
	w.until("trouble reaches the daemon", func() bool { return !w.daemon.dead() })
	if !w.odds(4) {
		w.crash(choose(w.scheduler, Kill, PowerCut))
		return
	}
	d := w.daemon
	w.reach("the daemon is asked to stop")
	w.suspects[fault.Waybill] = true
	d.shutDown()
	if w.after(stopPatience, "the daemon should have stopped"); !d.dead() {
		w.broke(trueState, "the daemon has not stopped %v after it was asked to", stopPatience)
	}
}

func (w *world) crash(how Crash) {
	w.reach("a " + string(how))
	w.suspects[fault.Waybill] = true
	if w.daemon.die(); how == PowerCut {
		w.losePower()
	}
}

func (w *world) troubleDisk() {
	w.within(horizon, "trouble reaches the disk")
	trouble := choose(w.scheduler, short, full, failing, unflushable)
	w.reach("the disk is " + string(trouble))
	w.suspects[fault.Waybill] = true
	w.disk.condition.Store(trouble)
	if w.odds(10) {
		w.after(2*stopPatience, "the disk has been ailing for long")
	}
	w.within(horizon/3, "the disk is sound again")
	w.disk.condition.Store(sound)
}

func (w *world) killServer() {
	w.within(horizon, "trouble reaches a server")
	s := w.servers[choose(w.scheduler, modern, legacy)]
	w.reach("a server dies")
	s.down, s.deaths = true, s.deaths+1
	w.within(horizon/3, s.name+" is back")
	s.down = false
}
