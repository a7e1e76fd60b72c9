# Turns a document into a manual page and into JSON, with Perl's own library. With `serve` it does so for
# ever. With `trace` it prints Perl's own backtraces at 30,000 signals.
use JSON::PP;
use Pod::Man;
use Time::HiRes 'ualarm';

my $document = "=head1 NAME\n\nshop - sells B<things> and L<more|perl>\n\n=over\n\n=item C<cart>\n\nHolds I<items>.\n\n=back\n";

sub request {
    my $parser = Pod::Man->new(date => 'today', name => 'shop');
    $parser->output_string(\my $page);
    $parser->parse_string_document($document);
    decode_json(JSON::PP->new->canonical->encode({ page => [split /\n/, substr $page, -300] }));
}

request() for 1 .. 3;
if ($ARGV[0] eq 'serve') {
    open my $ready, '>', 'ready';
    request() while 1;
}

my (%backtraces, $signals);
$SIG{ALRM} = sub {
    local ($@, $!);
    my @subs;
    for (my $depth = 1; my $sub = (caller $depth)[3]; $depth++) {
        unshift @subs, $sub if $sub ne '(eval)';
    }
    $backtraces{ join ';', @subs } = 1;
    ualarm 40 + rand 20 if ++$signals < 30_000;
};
ualarm 50;
request() while $signals < 30_000;
print "$_\n" for keys %backtraces;
