# Spins under a callback and a sort, or with an argument in a thread of a forked child. Tests know its lines.
use utf8;
use List::Util 'first';

sub spin {
    my ($turns, $sum) = @_; $sum += $turns % 7 while --$turns; $sum;
}

package Cart {
    sub total {
        main::first { price($_) < 0 } 1 .. 5;
    }

    sub price {
        eval { main::spin(50_000) };
    }

    sub größe {
        my @sorted = sort { main::spin(50_000) * ($a <=> $b) } 1 .. 6;
    }
}

sub checkout {
    while (1) {
        Cart::total();
        Cart::größe();
    }
}

checkout() unless @ARGV;
require threads;
pipe my $parents_life, my $held;
if (fork) { wait; exit }
close $held;
threads->create(\&checkout)->detach;
open my $ready, '>', 'ready';
<$parents_life>;
kill KILL => $$;
