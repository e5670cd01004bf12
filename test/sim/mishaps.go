package sim

import (
	"time"

	"waybill/internal/fault"
)

// stopPatience is how long a daemon may take to stop when it is asked to.
const stopPatience = 20 * time.Second

// strike waits for a bad moment: any at all, one with a call in flight, or one on the
// heels of other trouble.
func (w *world) strike(label string) {
	patience, strikes := w.steps+2*horizon, w.strikes
	switch w.chance.IntN(3) {
	case 0:
		w.within(horizon, label)
	case 1:
		w.within(horizon/2, label)
		w.until(label+" during a call", func() bool { return w.steps > patience || w.find((*call).sent) != nil })
	case 2:
		w.until(label, func() bool { return w.steps > patience || w.strikes > strikes })
		w.within(20, label+" after other trouble")
	}
	w.strikes++
}

func (w *world) endDaemon() {
	w.strike("trouble nears the daemon")
	if w.until("trouble reaches the daemon", func() bool { return !w.daemon.dead() }); w.odds(4) {
		w.stopDaemon()
	} else {
		w.crash(choose(w.scheduler, Kill, PowerCut))
	}
}

func (w *world) stopDaemon() {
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
	w.strike("trouble reaches the disk")
	trouble := choose(w.scheduler, short, full, failing, unflushable)
	w.reach("the disk is " + string(trouble))
	w.suspects[fault.Waybill] = true
	w.disk.condition.Store(trouble)
	if w.odds(5) {
		if w.after(3*time.Second, "the disk has been ailing for long"); w.crashes {
			w.stopDaemon()
		}
	}
	w.within(horizon/3, "the disk is sound again")
	w.disk.condition.Store(sound)
}

func (w *world) killServer() {
	w.strike("trouble reaches a server")
	s := w.servers[choose(w.scheduler, modern, legacy)]
	w.reach("a server dies")
	s.down, s.deaths = true, s.deaths+1
	w.within(horizon/3, s.name+" is back")
	s.down = false
}
